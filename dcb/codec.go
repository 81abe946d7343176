package dcb

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/duly-go/duly/internal/fastjson"
)

type (
	tagger    interface{ Tags() []Tag }
	streamer  interface{ Stream() string }
	versioner interface{ EventVersion() int }
	upcaster  interface {
		Upcast(version int, data []byte) error
	}
)

// shape is how a Go type is stored.
type shape struct {
	stream, name string
	version      int
}

func shapeOf(payload Payload) shape {
	s := shape{stream: DomainStream, name: payload.EventType(), version: 1}
	if p, ok := payload.(streamer); ok && p.Stream() != "" {
		s.stream = p.Stream()
	}
	if p, ok := payload.(versioner); ok {
		s.version = p.EventVersion()
	}
	return s
}

// readableShape returns E's shape, or why events cannot be read into E.
func readableShape[E Payload]() (shape, error) {
	goType := reflect.TypeFor[E]()
	if kind := goType.Kind(); kind == reflect.Pointer || kind == reflect.Interface {
		return shape{}, invalid("event type %s is a pointer or an interface: name the struct itself", goType)
	}
	var zero E
	s := shapeOf(zero)
	if _, upcasts := any(&zero).(upcaster); s.version > 1 && !upcasts {
		return s, invalid("event type %s is at version %d: give it a method Upcast(version int, data []byte) error on its pointer",
			goType, s.version)
	}
	return s, s.check(zero)
}

func (s shape) check(payload Payload) error {
	if s.version < 1 {
		return invalid("event type %T has version %d: versions count from 1", payload, s.version)
	}
	if err := checkName("type", s.name); err != nil {
		return invalid("event type %T: %w", payload, err)
	}
	return checkDeclaration(reflect.TypeOf(payload))
}

func (s shape) item(tags []Tag) QueryItem {
	return QueryItem{Stream: s.stream, Types: []string{s.name}, Tags: tags}
}

func (s shape) describes(event *Envelope) bool {
	return s.name == event.Type && s.stream == event.Stream
}

// Encode turns a payload into a record to append, tagged with the payload's
// own tags and then with the given ones.
func Encode(payload Payload, tags ...Tag) (Record, error) {
	value := reflect.ValueOf(payload)
	if !value.IsValid() || value.Kind() == reflect.Pointer && value.IsNil() {
		return Record{}, invalid("the event is nil")
	}
	s := shapeOf(payload)
	if err := s.check(payload); err != nil {
		return Record{}, err
	}
	// Only through a pointer does JSON call methods with a pointer receiver, such as big.Int's.
	addressable := reflect.New(value.Type())
	addressable.Elem().Set(value)
	data, err := json.Marshal(addressable.Interface())
	if err != nil {
		return Record{}, invalid("event %q cannot be encoded: %w", s.name, err)
	}
	var own []Tag
	if p, ok := payload.(tagger); ok {
		own = p.Tags()
	}
	all := make([]Tag, 0, len(own)+len(tags)+tracingTagCount)
	for _, tag := range slices.Concat(own, tags) {
		// Past the limit the append is refused anyway, so stop paying for the search.
		if len(all) > MaxTags || !slices.Contains(all, tag) {
			all = append(all, tag)
		}
	}
	return Record{Envelope: Envelope{Stream: s.stream, Type: s.name, Version: s.version, Tags: all}, Data: data}, nil
}

// Decode reads a record as an E, upcasting an older version. A record of
// another type, or of a version that E does not know, gives a [DecodeError].
func Decode[E Payload](record Record) (Event[E], error) {
	s, err := readableShape[E]()
	if err != nil {
		return Event[E]{}, err
	}
	return decode[E](s, &record)
}

// Raised returns the first event of type E in a result, so that a caller can
// answer with what its command decided, on a duplicate too.
func Raised[E Payload](result Result) (Event[E], error) {
	s, err := readableShape[E]()
	if err != nil {
		return Event[E]{}, err
	}
	for i := range result.Events {
		if s.describes(&result.Events[i].Envelope) {
			return decode[E](s, &result.Events[i])
		}
	}
	return Event[E]{}, fmt.Errorf("the result has no event of type %q", s.name)
}

func decode[E Payload](s shape, record *Record) (Event[E], error) {
	var (
		data E
		err  error
	)
	switch {
	case !s.describes(&record.Envelope):
		err = fmt.Errorf("it is not a %q of stream %q", s.name, s.stream)
	case record.Version == s.version:
		err = fastjson.Unmarshal(record.Data, &data)
	case record.Version > s.version || record.Version < 1:
		err = fmt.Errorf("this build knows it up to version %d: deploy the build that wrote it", s.version)
	default:
		err = any(&data).(upcaster).Upcast(record.Version, slices.Clone(record.Data))
	}
	if err != nil {
		return Event[E]{}, &DecodeError{Event: record.Envelope, Err: err}
	}
	return Event[E]{Envelope: record.Envelope, Data: data}, nil
}
