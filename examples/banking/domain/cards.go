package domain

import "github.com/duly-go/duly/dcb"

// CardIssued gives an account a usable card.
type CardIssued struct {
	Account AccountID `json:"account"`
	Card    CardID    `json:"card"`
}

// EventType is the stored name.
func (CardIssued) EventType() string { return "CardIssued" }

// Tags say what the event is about.
func (e CardIssued) Tags() []dcb.Tag { return cardTags(e.Account, e.Card) }

// CardBlocked ends the use of a card.
type CardBlocked struct {
	Account AccountID `json:"account"`
	Card    CardID    `json:"card"`
	Reason  string    `json:"reason"`
}

// EventType is the stored name.
func (CardBlocked) EventType() string { return "CardBlocked" }

// Tags say what the event is about.
func (e CardBlocked) Tags() []dcb.Tag { return cardTags(e.Account, e.Card) }

// CardsLeftToBlock says that an account had more cards than one step could block.
type CardsLeftToBlock struct {
	Account AccountID `json:"account"`
	Reason  string    `json:"reason"`
}

// EventType is the stored name.
func (CardsLeftToBlock) EventType() string { return "CardsLeftToBlock" }

// Tags say what the event is about.
func (e CardsLeftToBlock) Tags() []dcb.Tag { return []dcb.Tag{Account.Tag(e.Account)} }

func cardTags(account AccountID, card CardID) []dcb.Tag {
	return []dcb.Tag{Account.Tag(account), Card.Tag(card)}
}
