// Package cards issues payment cards, and has the bank's policy: whenever an
// account is frozen or closed, block its cards.
package cards

import (
	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/banking/domain"
	"github.com/duly-go/duly/policy"
)

// BlockCards rejects nothing, so a rejection would be a bug. Skipping it would
// leave a frozen account's cards usable, hence Stall.
var blockCards = policy.New("BlockCardsOfAccount",
	policy.Config{Start: policy.FromNowOn, OnRejection: policy.Stall},
	policy.On(func(e dcb.Event[domain.AccountFrozen]) dcb.Command {
		return BlockCards{Account: e.Data.Account, Reason: "account frozen: " + e.Data.Reason}
	}),
	policy.On(func(e dcb.Event[domain.AccountClosed]) dcb.Command {
		return BlockCards{Account: e.Data.Account, Reason: "account closed"}
	}),
	policy.On(func(e dcb.Event[domain.CardsLeftToBlock]) dcb.Command { return BlockCards(e.Data) }),
)

// Configure is the feature: it adds the policy to an app.
func Configure(b *duly.Builder) { b.Add(blockCards) }
