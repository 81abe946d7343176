package domain

import "github.com/duly-go/duly/dcb"

// CardIssued gives an account a usable card.
type CardIssued struct {
	Account AccountID `json:"account"`
	Card    CardID    `json:"card"`
}

func (CardIssued) EventType() string { return "CardIssued" }
func (e CardIssued) Tags() []dcb.Tag { return cardTags(e.Account, e.Card) }

// CardBlocked ends the use of a card.
type CardBlocked struct {
	Account AccountID `json:"account"`
	Card    CardID    `json:"card"`
	Reason  string    `json:"reason"`
}

func (CardBlocked) EventType() string { return "CardBlocked" }
func (e CardBlocked) Tags() []dcb.Tag { return cardTags(e.Account, e.Card) }

func cardTags(account AccountID, card CardID) []dcb.Tag {
	return []dcb.Tag{Account.Tag(account), Card.Tag(card)}
}
