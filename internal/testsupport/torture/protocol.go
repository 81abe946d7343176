// Package torture runs the banking and shop examples together as real processes,
// on one file and on three nodes, under a seeded series of faults. Afterwards it
// holds the log against what the clients were told and what the outside world saw.
//
//	go test ./internal/testsupport/torture                                   # every kind of fault, briefly
//	go test ./internal/testsupport/torture -v -timeout 1h -faults 500 -seed 7  # 500 on each topology
//	go test ./internal/testsupport/torture -run Torture/file -plant no-key   # must fail
//
// The seed fixes the kinds of fault, their order and their length. It cannot fix
// how the processes are scheduled, so a replay makes a failure likely, not certain.
//
// The run is in the test files, and needs Linux. This file is what the run and
// its host program say to each other.
package torture

import (
	"encoding/json"
	"time"

	"github.com/duly-go/duly/dcb"
)

// Conditions are what a host has to live with. It reads them as lines of JSON
// from its standard input, and exits when that ends.
type Conditions struct {
	ClockOffset time.Duration
	// DiskFull fails every write to a file beyond its first DiskRoom bytes.
	DiskFull bool
	DiskRoom uint64
}

// A Request is a command under a key. Its kind says what the other fields mean.
type Request struct {
	Key, Kind, Subject, Object string
	Cents                      int64
	// AskHead has the host read the head first.
	AskHead bool
}

// A Reply is the definite answer to a [Request].
type Reply struct {
	Events   []dcb.Record
	Rejected bool
	Head     dcb.Position
}

// A Call goes to an outside system, about the thing that Subject names.
type Call struct {
	From, System, Subject, Key string
	Cents                      int64
}

// An Answer is what an outside system says to a [Call].
type Answer struct {
	Reference         string
	Declined, Refused bool
}

// The outside systems.
const (
	Transfers = "transfers"
	Charges   = "charges"
	Mail      = "mail"
	Geocoder  = "geocoder"
)

// A View is all that one host shows.
type View struct {
	Log                            []dcb.Record
	Balances, DeadLetters, Summary json.RawMessage
	// Rows gives the status of each item of each managed list.
	Rows map[string]map[string]string
}

// FenceTag marks each event of a processor with "token/lease", as it held them.
const FenceTag dcb.Entity[string] = "fence"
