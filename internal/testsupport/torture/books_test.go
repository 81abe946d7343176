//go:build linux

package torture

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/duly-go/duly/dcb"
)

var managedLists = []string{"TakePayment", "ShipOrders", "FulfilLines", "SendTrackingMail", "GeocodeAddress"}

// A fact has the fields of every event. The books share no code with the app.
type fact struct {
	Account, Transfer, Card, Reference, Deposit, Order, Product, Address, Day, List, Item string
	Products                                                                              []string
	Cents                                                                                 int64
	Orders                                                                                int
}

type account struct {
	Cents, CentsPending int64
	Frozen              bool
}

// A duty is something that the log calls for exactly once.
type duty struct{ kind, id string }

// books are a plain fold of the log.
type books struct {
	verdict *verdict
	// types counts the events of each type.
	types map[string]int
	// owed holds what the log calls for, and done the type of the event that ended each.
	owed map[duty]bool
	done map[duty]string

	// accounts and cards are by account id.
	accounts map[string]*account
	cards    map[string][]string
	// abandoned are the transfers that were given up.
	abandoned []string
	// paid is the money that the log says has moved.
	paid map[topic]effect
	// deposited is the sum of all deposits, in cents.
	deposited int64
	// dayTotal sums the shop's orders since a day was last closed.
	dayTotal fact

	// tokens holds the highest token of each lease, and takeovers counts how often one rose.
	tokens    map[string]int
	takeovers int
}

func foldLog(log []dcb.Record, v *verdict) *books {
	b := &books{
		verdict: v, types: map[string]int{}, owed: map[duty]bool{}, done: map[duty]string{}, accounts: map[string]*account{},
		cards: map[string][]string{}, paid: map[topic]effect{}, tokens: map[string]int{},
	}
	for i, e := range log {
		var f fact
		v.require(json.Unmarshal(e.Data, &f) == nil && e.Position == dcb.Position(i+1), replicasAgree, "event %d is %+v", i+1, e)
		b.types[e.Type]++
		b.fence(e)
		b.bank(e, f)
		b.shop(e, f)
	}
	return b
}

func (b *books) owe(kind, id string) { b.owed[duty{kind, id}] = true }

func (b *books) do(guarantee, kind, id string, e dcb.Record) {
	d := duty{kind, id}
	b.verdict.require(b.owed[d], guarantee, "%s at %d ends %v, which nothing called for", e.Type, e.Position, d)
	b.verdict.require(b.done[d] == "", guarantee, "%s at %d ends %v, as %s did before", e.Type, e.Position, d, b.done[d])
	b.done[d] = e.Type
}

func (b *books) doOnce(guarantee, kind, id string, e dcb.Record) {
	b.owe(kind, id)
	b.do(guarantee, kind, id, e)
}

func (b *books) unfinished() (open []string) {
	for d := range b.owed {
		if b.done[d] == "" {
			open = append(open, fmt.Sprint(d))
		}
	}
	slices.Sort(open)
	return open
}

func (b *books) fence(e dcb.Record) {
	if number, lease, fenced := strings.Cut(FenceTag.ID(e), "/"); fenced {
		token, _ := strconv.Atoi(number)
		b.verdict.require(token >= b.tokens[lease], oneHolder,
			"%s wrote %s at %d with token %d, after token %d", lease, e.Type, e.Position, token, b.tokens[lease])
		if token > b.tokens[lease] {
			b.tokens[lease] = token
			b.takeovers++
		}
	}
}

func (b *books) bank(e dcb.Record, f fact) {
	a := b.accounts[f.Account]
	if a == nil {
		a = &account{}
	}
	switch e.Type {
	case "AccountOpened":
		b.doOnce(rulesHold, "open", f.Account, e)
		b.accounts[f.Account] = a
	case "MoneyDeposited":
		a.Cents += f.Cents
		b.deposited += f.Cents
		b.owe("receipt", string(e.ID))
	case "ReceiptIssued":
		b.do(policyOnce, "receipt", f.Deposit, e)
		b.owe("filing", f.Deposit)
	case "ReceiptFiled":
		b.do(itemOnce, "filing", f.Deposit, e)
	case "CardIssued":
		b.verdict.require(!a.Frozen, rulesHold, "frozen account %s got a card at %d", f.Account, e.Position)
		b.cards[f.Account] = append(b.cards[f.Account], f.Card)
	case "AccountFrozen":
		b.doOnce(rulesHold, "freeze", f.Account, e)
		a.Frozen = true
		for _, card := range b.cards[f.Account] {
			b.owe("block", card)
		}
	case "CardBlocked":
		b.do(policyOnce, "block", f.Card, e)
	case "TransferRequested":
		a.Cents, a.CentsPending = a.Cents-f.Cents, a.CentsPending+f.Cents
		b.verdict.require(a.Cents >= 0 && !a.Frozen, rulesHold, "the transfer at %d leaves %s as %+v", e.Position, f.Account, *a)
		b.owe("transfer", f.Transfer)
	case "TransferExecuted":
		b.do(itemOnce, "transfer", f.Transfer, e)
		a.CentsPending -= f.Cents
		b.paid[topic{Transfers, f.Transfer}] = effect{f.Reference, f.Cents}
	case "TransferAbandoned":
		b.do(itemOnce, "transfer", f.Transfer, e)
		a.Cents, a.CentsPending = a.Cents+f.Cents, a.CentsPending-f.Cents
		b.abandoned = append(b.abandoned, f.Transfer)
	}
}

// shop names the duties of a managed list after that list.
func (b *books) shop(e dcb.Record, f fact) {
	order, customer := dcb.Entity[string]("order").ID(e), dcb.Entity[string]("customer").ID(e)
	switch e.Type {
	case "OrderPlaced":
		b.owe("TakePayment", order)
		b.owe("ShipOrders", order)
		b.owe("payment or expiry", order)
	case "OrderPaid":
		b.do(itemOnce, "payment or expiry", order, e)
		b.doOnce(itemOnce, "word of payment", order, e)
		b.paid[topic{Charges, order}] = effect{f.Reference, f.Cents}
		b.dayTotal.Orders++
		b.dayTotal.Cents += f.Cents
	case "PaymentFailed":
		b.doOnce(itemOnce, "word of payment", order, e)
	case "OrderExpired":
		b.do(itemOnce, "payment or expiry", order, e)
		b.do(itemOnce, "ShipOrders", order, e)
	case "OrderShipped":
		b.verdict.require(b.done[duty{"payment or expiry", order}] == "OrderPaid", rulesHold, "%s was shipped unpaid", order)
		b.do(itemOnce, "ShipOrders", order, e)
		b.owe("SendTrackingMail", order)
		for _, product := range f.Products {
			b.owe("FulfilLines", order+":"+product)
		}
	case "StockReserved":
		b.owe("FulfilLines", f.Order+":"+f.Product)
	case "LineFulfilled":
		b.do(itemOnce, "FulfilLines", f.Order+":"+f.Product, e)
	case "CustomerRegistered":
		b.owe("GeocodeAddress", customer+":"+f.Address)
		b.owe("location", f.Address)
	case "AddressLocated", "AddressUnresolvable":
		b.do(itemOnce, "location", f.Address, e)
	case "duly.ItemCompleted", "duly.ItemAbandoned":
		// A list that gives commands is completed by the events above.
		if e.Type == "duly.ItemAbandoned" || f.List != "ShipOrders" && f.List != "FulfilLines" {
			b.do(itemOnce, f.List, f.Item, e)
		}
	case "BooksClosed":
		b.doOnce(itemOnce, "closing", f.Day, e)
		b.verdict.require(f.Orders == b.dayTotal.Orders && f.Cents == b.dayTotal.Cents, moneyConserved,
			"%s closed with %d cents, but %d were taken", f.Day, f.Cents, b.dayTotal.Cents)
		b.dayTotal = fact{}
	}
}
