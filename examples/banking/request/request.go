// Package request turns the JSON that clients send into commands. It is strict,
// since guessing what a request meant would move the wrong money.
package request

import (
	"cmp"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/banking/accounts"
	"github.com/duly-go/duly/examples/banking/cards"
	"github.com/duly-go/duly/examples/banking/domain"
	"github.com/duly-go/duly/examples/banking/transfers"
	"github.com/duly-go/duly/idempotency"
)

// MaxBytes limits one request.
const MaxBytes = 16 << 10

// A Request is a command under the key that makes it take effect once.
type Request struct {
	Key     string
	Command dcb.Command
	// Fingerprint tells a repeat of the request from another under the same key.
	Fingerprint idempotency.Fingerprint
}

// Parse reads {"key":…,"command":…, fields}. A key that came beside the JSON, as
// in a header, is passed here, and the JSON may then leave it out.
func Parse(data []byte, key string) (Request, error) {
	f, err := readFields(data)
	if err != nil {
		return Request{}, err
	}
	r := Request{Key: key}
	if key == "" || f.has("key") {
		r.Key = f.id("key")
	}
	f.canonical = nil // the key is no part of the fingerprint
	r.Command = command(f)
	if key != "" && r.Key != key {
		f.fail("field \"key\" differs from the request's key %.40q: leave it out", key)
	}
	if err := cmp.Or(f.finish(), checkID("the key", r.Key)); err != nil {
		return Request{}, err
	}
	r.Fingerprint = idempotency.NewFingerprint(f.canonical)
	return r, nil
}

func command(f *fields) dcb.Command {
	account := func() domain.AccountID { return domain.AccountID(f.id("account")) }
	switch name := f.text("command"); name {
	case "OpenAccount":
		return accounts.OpenAccount{Account: account()}
	case "Deposit":
		return accounts.Deposit{Account: account(), Cents: f.cents()}
	case "FreezeAccount":
		return accounts.FreezeAccount{Account: account(), Reason: f.text("reason")}
	case "CloseAccount":
		return accounts.CloseAccount{Account: account()}
	case "IssueCard":
		return cards.IssueCard{Account: account(), Card: domain.CardID(f.id("card"))}
	case "RequestTransfer":
		return transfers.RequestTransfer{
			Account: account(), Transfer: domain.TransferID(f.id("transfer")), To: f.id("to"), Cents: f.cents(),
		}
	default:
		f.fail("unknown command %.40q: use OpenAccount, Deposit, FreezeAccount, CloseAccount, IssueCard or RequestTransfer", name)
		return nil
	}
}
