package managed

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/ops"
)

// The stored names of the outcomes.
const (
	itemAttempted = "duly.ItemAttempted"
	itemAnswered  = "duly.ItemAnswered"
	itemFailed    = "duly.ItemFailed"
	// These three take an item out of memory.
	itemCompleted     = "duly.ItemCompleted"
	itemAbandoned     = "duly.ItemAbandoned"
	itemResolvedEarly = "duly.ItemResolvedEarly"
)

// maxPlainRef keeps an item's key within the 255 bytes that providers commonly allow.
const maxPlainRef = 80

// refOf returns what stands for an id in tags, keys and outcomes: the id itself
// if it is fit for that, and otherwise its hash.
func refOf(id string) string {
	if len(id) <= maxPlainRef && len(url.QueryEscape(id)) <= maxPlainRef &&
		!strings.HasPrefix(id, "#") && !strings.ContainsFunc(id, unicode.IsControl) {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	return "#" + hex.EncodeToString(sum[:16])
}

func itemTag(list, ref string) dcb.Tag {
	return dcb.Tag("x-item:" + url.QueryEscape(list) + ":" + ref)
}

// refIn returns the item that one of a list's own events is about, if any.
func refIn(list string, event dcb.Envelope) (string, bool) {
	prefix := string(itemTag(list, ""))
	for _, tag := range event.Tags {
		if ref, ok := strings.CutPrefix(string(tag), prefix); ok {
			return ref, true
		}
	}
	return "", false
}

// progress is what the outcomes so far have made of an item.
type progress struct {
	// Revision counts the item's outcomes, but for repeated calls.
	Revision int `json:"revision"`
	Attempts int `json:"attempts,omitempty"`
	// Calls counts how often the running attempt's outside call was begun.
	Calls       int       `json:"calls,omitempty"`
	ProcessedAt time.Time `json:"processedAt,omitzero"`
	DueAt       time.Time `json:"dueAt,omitzero"`
	CompletedAt time.Time `json:"completedAt,omitzero"`
	LastError   string    `json:"lastError,omitempty"`
	// KeyEvent is the event in the item's key. The first attempt fixes it, since a
	// later build may collect the same id from another event.
	KeyEvent dcb.EventID `json:"keyEvent,omitempty"`
	// Answer is what the outside call returned, while its command is outstanding.
	Answer json.RawMessage `json:"answer,omitempty"`

	// The first release ignores the rest, and is safe without it.

	// Postponed makes a failure a wait that cost no attempt, and Permanent the last one.
	Postponed bool `json:"postponed,omitempty"`
	Permanent bool `json:"permanent,omitempty"`
	// Cancelled says that it was an operator who abandoned the item.
	Cancelled bool `json:"cancelled,omitempty"`
}

// An origin is the event that collected an item. The item's value is never
// stored, but mapped from that event again.
type origin struct {
	Event         dcb.EventID  `json:"event"`
	Position      dcb.Position `json:"position"`
	CorrelationID string       `json:"correlationId,omitempty"`
	Time          time.Time    `json:"time"`
}

func originOf(event dcb.Envelope) origin {
	// Copied, since the envelope's strings may keep a whole page of events alive.
	return origin{
		Event: dcb.EventID(strings.Clone(string(event.ID))), Position: event.Position,
		CorrelationID: strings.Clone(dcb.Correlation.ID(event)), Time: event.Time.UTC(),
	}
}

// An outcome is an event about one item. Each holds the item's whole progress,
// so that the newest alone tells where a closed item stands.
type outcome struct {
	kind string `json:"-"`
	List string `json:"list"`
	Ref  string `json:"item"`
	progress
	MaxAttempts int `json:"maxAttempts,omitempty"`
	// Origin is set when the item is completed or abandoned.
	Origin origin `json:"origin,omitzero"`
}

func (o outcome) EventType() string { return o.kind }
func (outcome) Stream() string      { return dcb.SystemStream }
func (o outcome) Tags() []dcb.Tag {
	return []dcb.Tag{ops.Processor.Tag(o.List), itemTag(o.List, o.Ref)}
}

func (o outcome) status() Status {
	switch {
	case o.kind == itemAttempted || o.kind == itemAnswered:
		return Processing
	case o.kind == itemFailed && o.Postponed:
		return Pending
	case o.kind == itemFailed:
		return Failed
	case o.kind == itemAbandoned:
		return Abandoned
	}
	return Completed
}

// key lets only one outcome follow another, even if a write whose fate was
// unknown lands late.
func (o outcome) key() idempotency.Key {
	key := idempotency.NewKey("managed", o.List, o.Ref).WithInt(o.Revision)
	if o.repeatsCall() {
		return key.WithInt(o.Calls)
	}
	return key
}

// repeatsCall reports an outcome that makes no revision of its own, so that a
// crash during a call does not change the key of the answer's command.
func (o outcome) repeatsCall() bool { return o.kind == itemAttempted && o.Calls > 1 }

func decodeOutcome(record dcb.Record) (outcome, error) {
	o := outcome{kind: record.Type}
	err := json.Unmarshal(record.Data, &o)
	if record.Version != 1 {
		err = fmt.Errorf("this build knows only version 1, not %d: deploy the build that wrote it", record.Version)
	}
	if err != nil {
		return o, &dcb.DecodeError{Event: record.Envelope, Err: err}
	}
	return o, nil
}

// systemEvents selects Duly's own events of the given types that have a tag.
func systemEvents(tag dcb.Tag, types ...string) dcb.QueryItem {
	return dcb.QueryItem{Stream: dcb.SystemStream, Types: types, Tags: []dcb.Tag{tag}}
}
