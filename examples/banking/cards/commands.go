package cards

import (
	"context"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/banking/accounts"
	"github.com/duly-go/duly/examples/banking/domain"
	"github.com/duly-go/duly/readmodel"
)

// IssueCard gives an account a card. Its boundary spans two entities: the
// account, and the card's id on any account.
type IssueCard struct {
	Account domain.AccountID
	Card    domain.CardID
}

// Execute implements [dcb.Command].
func (c IssueCard) Execute(ctx context.Context, d *dcb.Decision) error {
	if _, err := accounts.LoadActive(ctx, d, c.Account); err != nil {
		return err
	}
	_, exists, err := dcb.Last[domain.CardIssued](ctx, d, domain.Card.Tag(c.Card))
	switch {
	case err != nil:
		return err
	case exists:
		return dcb.Reject("card %q exists already", c.Card)
	}
	d.Raise(domain.CardIssued{Account: c.Account, Card: c.Card})
	return nil
}

// A cardSet is sorted, so the same history always gives the same decision.
type cardSet = readmodel.Map[domain.CardID, struct{}]

var usableCards = dcb.NewFold(
	dcb.On(func(cards *cardSet, e dcb.Event[domain.CardIssued]) { cards.Set(e.Data.Card, struct{}{}) }),
	dcb.On(func(cards *cardSet, e dcb.Event[domain.CardBlocked]) { cards.Delete(e.Data.Card) }),
)

// cardsPerStep keeps a decision within the limits of one append. Past them it
// would fail for ever, and stall the policy for every other account too.
const cardsPerStep = 500

// BlockCards blocks the usable cards of an account. With none left it raises
// nothing, so it is safe to repeat.
type BlockCards struct {
	Account domain.AccountID
	Reason  string
}

// Execute implements [dcb.Command].
func (c BlockCards) Execute(ctx context.Context, d *dcb.Decision) error {
	cards, err := usableCards.Load(ctx, d, domain.Account.Tag(c.Account))
	if err != nil {
		return err
	}
	blocked := 0
	for card := range cards.All() {
		if blocked == cardsPerStep {
			d.Raise(domain.CardsLeftToBlock(c))
			break
		}
		d.Raise(domain.CardBlocked{Account: c.Account, Card: card, Reason: c.Reason})
		blocked++
	}
	return nil
}
