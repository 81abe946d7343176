package managed

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/processor"
)

// A Context says where a list runs, for what an event leaves to the deployment.
type Context struct {
	// App and Environment are those of duly.Config.
	App, Environment string
	// List is the list's own name.
	List string
}

// A Collector takes the items that one event puts on a list. The handlers of a
// Collect fold are given a new one for each event, and run again whenever the
// rows are read or rebuilt: they must depend on nothing else.
type Collector[V any] struct {
	Context Context
	items   []collected[V]
	err     error
}

type collected[V any] struct {
	id, ref string
	value   V
}

// Add collects an item. The first event to name an id wins, for ever, so the id
// must hold whatever makes the work new: for an address, the customer and the
// address. It may be any text but the empty one.
func (c *Collector[V]) Add(id string, value V) {
	if err := checkID(id); err != nil {
		c.err = err
		return
	}
	id = strings.Clone(id) // one cut from a tag may keep a whole page of events alive
	c.items = append(c.items, collected[V]{id: id, ref: refOf(id), value: value})
}

func checkID(id string) error {
	switch {
	case id == "":
		return errors.New("an item has an empty id: check the field that the id is made from")
	case !utf8.ValidString(id):
		return fmt.Errorf("item id %.80q is not valid UTF-8: encode binary ids as text", id)
	}
	return nil
}

// A Resolver takes the ids that one event completes. The rules of a [Collector]
// hold for it too.
type Resolver struct {
	Context Context
	refs    []string
}

// Complete marks an item as done, whatever its status. An id that is not
// collected yet is remembered, at the cost of one event, and its item will be
// completed from the start.
func (r *Resolver) Complete(id string) {
	if checkID(id) == nil { // no item has any other
		r.refs = append(r.refs, refOf(id))
	}
}

// mappings are a list's folds over its sources.
type mappings[V any] struct {
	context Context
	collect *dcb.Fold[Collector[V]]
	// resolve is nil for a translation.
	resolve *dcb.Fold[Resolver]
}

// An effect is what the mappings make of one event.
type effect[V any] struct {
	collected []collected[V]
	resolved  []string
	err       error
}

func (m mappings[V]) query() (dcb.Query, error) {
	if m.collect == nil {
		return nil, errors.New("it collects nothing: set Collect to a dcb.NewFold over a managed.Collector")
	}
	query, err := m.collect.Query()
	if m.resolve == nil {
		return query, err
	}
	more, resolveErr := m.resolve.Query()
	return append(query, more...), errors.Join(err, resolveErr)
}

// effectsOf maps each record, and collects from it only if its scope selects it.
func (m mappings[V]) effectsOf(records []dcb.Record, scopes []dcb.Query) []effect[V] {
	effects := make([]effect[V], 0, len(records))
	// One guard serves many records, since each costs a goroutine.
	for len(effects) < len(records) {
		if err := processor.Guard(func() error {
			for i := len(effects); i < len(records); i++ {
				effects = append(effects, m.effectOf(records[i], scopes[i]))
			}
			return nil
		}); err != nil {
			effects = append(effects, effect[V]{err: err})
		}
	}
	return effects
}

func (m mappings[V]) effectOf(record dcb.Record, scope dcb.Query) effect[V] {
	collector, resolver := Collector[V]{Context: m.context}, Resolver{Context: m.context}
	var err error
	if scope.Matches(record.Envelope) {
		err = m.collect.Apply(&collector, record)
	}
	if err == nil && m.resolve != nil {
		err = m.resolve.Apply(&resolver, record)
	}
	if err = errors.Join(err, collector.err); err != nil {
		return effect[V]{err: err}
	}
	return effect[V]{collected: collector.items, resolved: resolver.refs}
}
