package dcb

import "strings"

// A Tag says what an event is about, usually as "<entity>:<id>". Tags match
// byte for byte.
type Tag string

// An Entity is a kind of thing that events are about. Its name holds no colon.
//
//	var Account = dcb.Entity[AccountID]("account")
type Entity[ID ~string] string

// Tag returns the tag of the entity with the given id. The tag of an empty id
// is refused wherever it is used.
func (n Entity[ID]) Tag(id ID) Tag { return Tag(string(n) + ":" + string(id)) }

// ID returns the id in the event's first tag of this entity, or "" without one.
func (n Entity[ID]) ID(event Enveloped) ID {
	for _, tag := range event.envelope().Tags {
		if n.owns(tag) {
			return ID(tag[len(n)+1:])
		}
	}
	return ""
}

func (n Entity[ID]) owns(tag Tag) bool {
	return len(tag) > len(n) && tag[len(n)] == ':' && strings.HasPrefix(string(tag), string(n))
}

// The tracing tags, which Duly adds to the events it appends. They are read
// and queried like any entity's: dcb.Actor.ID(event), dcb.Correlation.Tag(id).
// Only CausedBy and Correlation are indexed; a query on the others scans the
// events that the rest of its item selects.
const (
	// Actor is who asked: a user, or the name of an automation or a policy.
	Actor Entity[string] = "x-actor"
	// Channel is how the request came in, such as "http" or "policy".
	Channel Entity[string] = "x-channel"
	// CommandName is the name of the command that raised the event.
	CommandName Entity[string] = "x-command"
	// Instance is the running copy of the application that appended the event.
	Instance Entity[string] = "x-instance"
	// CausedBy is the event that a policy reacted to or that put an item on a list.
	CausedBy Entity[EventID] = "x-caused-by"
	// Correlation names the flow: a request and everything that followed from it.
	Correlation Entity[string] = "x-correlation-id"
)

const tracingTagCount = 6

// IsTracing reports whether t is one of the tracing tags.
func (t Tag) IsTracing() bool {
	return strings.HasPrefix(string(t), "x-") && (Actor.owns(t) || Channel.owns(t) ||
		CommandName.owns(t) || Instance.owns(t) || CausedBy.owns(t) || Correlation.owns(t))
}
