// Package consoleapi is the wire format of the console's JSON API, shared by
// the handler and its clients. Routes and fields are frozen once released, and
// may only be added to. docs/console-api.md describes them.
package consoleapi

import (
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

// The routes, relative to where the console is mounted.
const (
	RouteHealth       = "api/v1/health"           // GET: Health
	RouteReady        = "api/v1/ready"            // GET: Health
	RouteStatus       = "api/v1/status"           // GET: Status
	RouteItems        = "api/v1/items"            // GET ItemsValues: ops.ItemsPage
	RouteEvents       = "api/v1/events"           // GET EventsRequest.Values: EventsPage
	RouteFlow         = "api/v1/flow"             // GET ?id=: Flow
	RouteInstructions = "api/v1/instructions"     // POST Instruction: ops.Instruction
	RouteCluster      = "api/v1/cluster"          // GET: ops.Cluster
	RouteRemovals     = "api/v1/cluster/removals" // POST Removal: Removed
)

// The limits of a request.
const (
	MaxBodyBytes  = 64 << 10
	MaxQueryBytes = 256 << 10
)

// Health answers the health and readiness routes.
type Health struct {
	OK bool `json:"ok"`
	// Problem is told only to a caller who may read.
	Problem string `json:"problem,omitempty"`
}

// Status is the deployment as one instance sees it.
type Status struct {
	App         string `json:"app"`
	Environment string `json:"environment,omitempty"`
	Instance    string `json:"instance"`
	// Now is the time by the app's clock, against which ages are measured.
	Now time.Time `json:"now"`
	// Head is the newest position in the instance's copy of the log.
	Head      dcb.Position `json:"head"`
	Streams   []string     `json:"streams"`
	Clustered bool         `json:"clustered"`
	// Who and MayOperate are what the authorizer said of the caller.
	Who        string       `json:"who"`
	MayOperate bool         `json:"mayOperate"`
	Processors []ops.Status `json:"processors"`
}

// An EventsPage is the result of one bounded step of a search. It may be short
// or empty although More is true.
type EventsPage struct {
	Events []dcb.Record `json:"events"`
	// More says that a part of the range has not been searched yet.
	More bool `json:"more"`
	// Next is the After of the following request, or its UpTo when reading backward.
	Next dcb.Position `json:"next"`
	Head dcb.Position `json:"head"`
}

// A Flow is the events of one correlation id, each followed by those it caused.
type Flow struct {
	ID     string      `json:"id"`
	Events []FlowEvent `json:"events"`
	// Partial says that the flow has later events than these.
	Partial bool `json:"partial"`
}

// A FlowEvent is a node of a flow's causal tree.
type FlowEvent struct {
	dcb.Record
	// Depth is 0 for an event whose cause is not in the flow.
	Depth int `json:"depth"`
}

// An Instruction is an [ops.Instruction] without By, which the authorizer names.
type Instruction struct {
	Action    ops.Action  `json:"action"`
	Processor string      `json:"processor"`
	Reason    string      `json:"reason,omitempty"`
	Event     dcb.EventID `json:"event,omitempty"`
	Item      string      `json:"item,omitempty"`
	Matching  string      `json:"matching,omitempty"`
	To        string      `json:"to,omitempty"`
}

// A Removal takes a member out of the cluster. Both fields are required.
type Removal struct {
	Member string `json:"member"`
	Reason string `json:"reason"`
}

// Removed answers a [Removal].
type Removed struct {
	Removal
	By string `json:"by"`
}
