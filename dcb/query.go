package dcb

import "slices"

// A Query matches an event that any of its items matches. The zero query is an
// error, so that a forgotten filter never reads everything: say [All] for that.
type Query []QueryItem

// A QueryItem matches an event that is in Stream, has any of Types and has all
// of Tags. A field left empty does not narrow, but one of them must be set.
type QueryItem struct {
	Stream string   `json:"stream,omitempty"`
	Types  []string `json:"types,omitempty"`
	Tags   []Tag    `json:"tags,omitempty"`
	// All matches every event, and stands alone.
	All bool `json:"all,omitempty"`
}

// All returns the query that matches every event of every stream.
func All() Query { return Query{{All: true}} }

// Matches reports whether the query selects the event.
func (q Query) Matches(event Envelope) bool {
	for i := range q {
		if q[i].matches(&event) {
			return true
		}
	}
	return false
}

func (item *QueryItem) matches(event *Envelope) bool {
	if item.Stream != "" && item.Stream != event.Stream {
		return false
	}
	if len(item.Types) > 0 && !slices.Contains(item.Types, event.Type) {
		return false
	}
	for _, tag := range item.Tags {
		if !slices.Contains(event.Tags, tag) {
			return false
		}
	}
	return item.All || item.narrows()
}

func (item *QueryItem) narrows() bool {
	return item.Stream != "" || len(item.Types) > 0 || len(item.Tags) > 0
}
