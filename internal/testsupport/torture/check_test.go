//go:build linux

package torture

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/duly-go/duly/dcb"
)

// The guarantees that a run checks.
const (
	nothingLost    = "no acknowledged event is lost"
	commandOnce    = "a command takes effect once, or not at all if it said so"
	rulesHold      = "no decision is made on a stale state"
	moneyConserved = "money is conserved"
	itemOnce       = "each item ends once"
	oneKey         = "each outside effect has one key"
	policyOnce     = "each policy event takes effect once"
	oneHolder      = "a former holder cannot write"
	replicasAgree  = "all replicas have one log"
	modelsAgree    = "read models agree with the log"
	noCrash        = "no process ends by itself"
)

// A verdict keeps the first few violations of each guarantee.
type verdict struct {
	mu     sync.Mutex
	counts map[string]int
	found  []string
}

func (v *verdict) require(holds bool, guarantee, format string, args ...any) {
	if holds {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.counts == nil {
		v.counts = map[string]int{}
	}
	v.counts[guarantee]++
	if v.counts[guarantee] <= 3 {
		v.found = append(v.found, fmt.Sprintf("broken: %s: %.600s", guarantee, fmt.Sprintf(format, args...)))
	}
}

func (v *verdict) violations() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.found)
}

func (r *run) check(b *books, views []View) {
	log := views[0].Log
	r.checkStored(log, r.seen, "read")
	r.checkReceipts(log)
	r.checkWorld(b)
	for i, view := range views {
		r.verdict.require(reflect.DeepEqual(view.Log, log), replicasAgree, "%s differs from the first host", r.hosts[i].name)
		r.checkModels(b, r.hosts[i].name, view)
	}
}

func (r *run) checkStored(log, events []dcb.Record, how string) {
	for _, e := range events {
		stored := e.Position > 0 && int(e.Position) <= len(log) && reflect.DeepEqual(log[e.Position-1], e)
		r.verdict.require(stored, nothingLost, "%s %s was %s at %d, and is not there", e.Type, e.ID, how, e.Position)
	}
}

func (r *run) checkReceipts(log []dcb.Record) {
	byKey := map[string][]dcb.Record{}
	for _, e := range log {
		byKey[dcb.Actor.ID(e)] = append(byKey[dcb.Actor.ID(e)], e)
	}
	for _, receipt := range r.clients.receipts {
		r.checkStored(log, receipt.Events, "acknowledged")
		stored := byKey[receipt.Key]
		// A rejection spends no key, so a try that was still on its way may land after it.
		landedLate := receipt.doubtful && len(receipt.Events) == 0 && len(stored) == 1
		r.verdict.require(len(stored) == len(receipt.Events) || landedLate, commandOnce,
			"%+v stored %d events, and was told of %d", receipt.Request, len(stored), len(receipt.Events))
		for _, e := range stored {
			r.verdict.require(receipt.mayHaveStored[dcb.Instance.ID(e)], commandOnce,
				"%s stored event %d, and said that it had failed", dcb.Instance.ID(e), e.Position)
		}
	}
}

func (r *run) checkWorld(b *books) {
	r.world.mu.Lock()
	defer r.world.mu.Unlock()
	v, owners, moved := r.verdict, map[string]topic{}, map[topic]effect{}
	var paidOut, held int64
	for about, f := range r.world.files {
		v.require(len(f.keys) == 1, oneKey, "%v came under the keys %q", about, slices.Collect(maps.Keys(f.keys)))
		for key, e := range f.effects {
			owner, taken := owners[key]
			v.require(!taken, oneKey, "%v and %v share the key %s", about, owner, key)
			owners[key], moved[about] = about, e
			switch about.system {
			case Transfers:
				paidOut += e.cents
				v.require(b.paid[about] == e, moneyConserved, "the gateway paid %v, and the log has %v", e, b.paid[about])
			case Charges:
				// An order that expired first, or whose replies were all lost, is left to a person.
				parked := b.done[duty{"TakePayment", about.subject}] == "duly.ItemAbandoned"
				v.require(b.paid[about] == e || parked, moneyConserved, "the gateway took %v, and the log has %v", e, b.paid[about])
			case Mail:
				v.require(b.owed[duty{"SendTrackingMail", about.subject}], itemOnce, "%s got mail, and was not shipped", about.subject)
			}
		}
	}
	for about, e := range b.paid {
		v.require(moved[about] == e, moneyConserved, "the log has %v, and the gateway %v", e, moved[about])
	}
	for d, ending := range b.done {
		if d.kind == "SendTrackingMail" && ending == "duly.ItemCompleted" {
			v.require(moved[topic{Mail, d.id}] != effect{}, itemOnce, "the mail for %s is completed, and was never sent", d.id)
		}
	}
	for _, a := range b.accounts {
		held += a.Cents
	}
	v.require(b.deposited == held+paidOut, moneyConserved, "%d cents came in, but %d are held and %d paid out", b.deposited, held, paidOut)
}

type summary struct {
	Accounts, AccountsFrozen, Cards, CardsBlocked           int
	TransfersPending, TransfersExecuted, TransfersAbandoned int
	CentsTransferred, CentsHeld                             int64
}

func (r *run) checkModels(b *books, name string, view View) {
	want := summary{
		Accounts: b.types["AccountOpened"], AccountsFrozen: b.types["AccountFrozen"],
		Cards: b.types["CardIssued"], CardsBlocked: b.types["CardBlocked"],
		TransfersExecuted: b.types["TransferExecuted"], TransfersAbandoned: b.types["TransferAbandoned"],
	}
	for _, a := range b.accounts {
		want.CentsHeld += a.Cents
	}
	want.CentsTransferred = b.deposited - want.CentsHeld
	var letters []struct{ Transfer string }
	for _, transfer := range b.abandoned {
		letters = append(letters, struct{ Transfer string }{transfer})
	}
	requireModel(r.verdict, name+"'s summary", view.Summary, want)
	requireModel(r.verdict, name+"'s balances", view.Balances, b.accounts)
	requireModel(r.verdict, name+"'s dead letters", view.DeadLetters, letters)

	for _, list := range managedLists {
		rows := maps.Clone(view.Rows[list])
		for d, ending := range b.done {
			if d.kind != list {
				continue
			}
			status := "completed"
			if ending == "duly.ItemAbandoned" {
				status = "abandoned"
			}
			r.verdict.require(rows[d.id] == status, modelsAgree, "%s shows %v as %q, not %s", name, d, rows[d.id], status)
			delete(rows, d.id)
		}
		r.verdict.require(len(rows) == 0, modelsAgree, "%s has rows in %s that nothing collected: %v", name, list, rows)
	}
}

func requireModel[S any](v *verdict, name string, shown json.RawMessage, want S) {
	var got S
	err := json.Unmarshal(shown, &got)
	v.require(err == nil && reflect.DeepEqual(got, want), modelsAgree, "%s: %.300s (%v), not %+v", name, shown, err, want)
}
