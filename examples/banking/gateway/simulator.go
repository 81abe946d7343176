// Package gateway has the two adapters of the port [transfers.Gateway]: a
// simulator, and a client of a real gateway's HTTP API.
package gateway

import (
	"context"
	"fmt"
	"sync"

	"github.com/duly-go/duly/examples/banking/transfers"
)

// The payees that a [Simulator] does not simply pay.
const (
	DeclinedOnce   = "SIM-DECLINED-ONCE"
	AlwaysDeclined = "SIM-DECLINED"
	Rejected       = "SIM-REJECTED"
)

// A Simulator is a gateway in this process's memory. The zero Simulator is ready.
type Simulator struct {
	mu         sync.Mutex
	down       bool
	references map[string]string
	declined   map[string]bool
}

// Execute implements [transfers.Gateway].
func (s *Simulator) Execute(_ context.Context, to string, _ int64, key string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.references == nil {
		s.references, s.declined = map[string]string{}, map[string]bool{}
	}
	switch {
	case s.down:
		return "", transfers.ErrGatewayDown
	case to == Rejected:
		return "", fmt.Errorf("%w: no such payee", transfers.ErrRefused)
	case to == AlwaysDeclined, to == DeclinedOnce && !s.declined[key]:
		s.declined[key] = true
		return "", fmt.Errorf("%w: try again later", transfers.ErrDeclined)
	case s.references[key] == "":
		s.references[key] = fmt.Sprintf("GW-%d", len(s.references)+1)
	}
	return s.references[key], nil
}

// SetDown begins or ends an outage.
func (s *Simulator) SetDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
}

// Payments counts how often money moved.
func (s *Simulator) Payments() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.references)
}
