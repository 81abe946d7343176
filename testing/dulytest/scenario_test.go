package dulytest_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"testing"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/policy"
	"github.com/duly-go/duly/readmodel"
	"github.com/duly-go/duly/testing/dulytest"
)

type (
	Line        struct{ ID, Text string }
	LetterTyped struct {
		Letter string `json:"letter,omitempty"`
		Lines  []Line `json:"lines"`
	}
)

func (LetterTyped) EventType() string { return "LetterTyped" }
func (LetterTyped) Stream() string    { return "mail" }
func (LetterTyped) EventVersion() int { return 2 }
func (e LetterTyped) Tags() []dcb.Tag { return []dcb.Tag{dcb.Entity[string]("letter").Tag(e.Letter)} }

func (e *LetterTyped) Upcast(_ int, data []byte) error {
	var old struct{ Text string }
	err := json.Unmarshal(data, &old)
	e.Lines = []Line{{Text: old.Text}}
	return err
}

func typeLetter(text string) dcb.Command {
	return dcb.CommandFunc(func(_ context.Context, d *dcb.Decision) error {
		d.Raise(LetterTyped{rand.Text(), []Line{{rand.Text(), text}}})
		return nil
	})
}

func TestGeneratedFieldsAndTheirTagsCanBeIgnored(t *testing.T) {
	dulytest.Command(t).Ignoring(LetterTyped{}, "letter", "lines.ID").
		When(typeLetter("hello")).ThenEvents(LetterTyped{Lines: []Line{{Text: "hello"}}})

	mustFail(t, "ThenEvents", func(t testing.TB) {
		dulytest.Command(t).Ignoring(LetterTyped{}, "letter", "lines.ID").
			When(typeLetter("hello")).ThenEvents(LetterTyped{Lines: []Line{{Text: "bye"}}})
	}, `+ mail/LetterTyped v2 {"letter":"*","lines":[{"ID":"*","Text":"hello"}]} tags ["letter:*"]`)
}

func TestEventsCompareByTagsTimeOrderAndEveryDigit(t *testing.T) {
	noon := dulytest.Epoch().Add(12 * time.Hour)
	const large = 1<<62 + 1
	raise := dcb.CommandFunc(func(_ context.Context, d *dcb.Decision) error {
		d.Raise(TransferRequested{"t1", large}, "branch:north")
		d.Raise(frozen1)
		return nil
	})
	first := dulytest.Tagged(TransferRequested{"t1", large}, "branch:north")
	dulytest.Command(t).GivenTime(noon).When(raise).ThenEvents(first, dulytest.At(noon, frozen1))

	for _, wrong := range [][]dcb.Payload{
		{TransferRequested{"t1", large}, frozen1},
		{dulytest.Tagged(TransferRequested{"t1", large - 1}, "branch:north"), frozen1},
		{first, dulytest.At(noon.Add(1), frozen1)},
		{frozen1, first},
		{first, frozen1, frozen1},
		{first},
	} {
		mustFail(t, "ThenEvents", func(t testing.TB) {
			dulytest.Command(t).GivenTime(noon).When(raise).ThenEvents(wrong...)
		}, "the stored events differ")
	}
}

func TestAGivenEventKeepsItsTagsTimeAndVersion(t *testing.T) {
	type seen struct {
		Text, Account string
		Time          time.Time
	}
	model := readmodel.NewPublishing("Seen", dcb.NewFold(dcb.On(func(s *seen, e dcb.Event[LetterTyped]) {
		*s = seen{e.Data.Lines[0].Text, account.ID(e), e.Time}
	})))
	yesterday := dulytest.Epoch().AddDate(0, 0, -1)
	dulytest.ReadModel(t, model).
		Given(dulytest.At(yesterday, dulytest.Tagged(dulytest.Raw[LetterTyped](1, `{"text": "old"}`), "account:a1"))).
		ThenState(seen{"old", "a1", yesterday})
}

func TestAGivenAfterAWhenIsNoPartOfItsEvents(t *testing.T) {
	test := dulytest.Command(t).When(IssueCard{"a1", "c1"}, dcb.WithActor("teller")).Given(frozen1).ThenEvents(issued1)
	if events := test.Events(); len(events) != 1 || dcb.Actor.ID(events[0]) != "teller" || !events[0].Time.Equal(test.Now()) {
		t.Errorf("got %+v, want the teller's one event", events)
	}
}

func TestAStreamThatIsOnlyWrittenIsDeclaredWithStreams(t *testing.T) {
	letter := LetterTyped{Letter: "l1"}
	write := whenFrozen(policy.Stall, func(string) dcb.Command { return dcb.Raise(letter) })
	dulytest.Policy(t, write).Given(frozen1).WithStreams("mail").WhenRestarted().WhenReacting().ThenEvents(letter)
	mustFail(t, "ThenEvents", func(t testing.TB) {
		dulytest.Policy(t, write).Given(frozen1).WhenReacting().ThenEvents(letter)
	}, `unknown stream "mail"`, "WithStreams")
}

func TestAStepOutOfPlaceSaysWhereItBelongs(t *testing.T) {
	for says, test := range map[string]func(testing.TB){
		"put a When step before":     func(t testing.TB) { dulytest.Command(t).Given(frozen1).ThenNoEvents() },
		"put GivenBeforeDeployment":  func(t testing.TB) { dulytest.Policy(t, blockCards).Given().GivenBeforeDeployment() },
		"put GivenTime first":        func(t testing.TB) { dulytest.Command(t).Given().GivenTime(time.Time{}) },
		"put WhenReacting first":     func(t testing.TB) { dulytest.Policy(t, blockCards).WhenRedelivered() },
		"let a batch take up":        func(t testing.TB) { dulytest.Automation(t, executeTransfer(nil)).WhenItemsAreRedelivered() },
		"a duration of zero or more": func(t testing.TB) { dulytest.App(t, bank(nil)).WhenTimePasses(-1) },
		`name one of ["Transfers"`:   func(t testing.TB) { dulytest.App(t, bank(nil)).ThenTodo("Nobody") },
		"event 2 of 2":               func(t testing.TB) { dulytest.Command(t).Given(frozen1, nil) },
		"JSON":                       func(t testing.TB) { dulytest.Command(t).Given(dulytest.Raw[CardIssued](1, "{")) },
		"nil or empty":               func(t testing.TB) { dulytest.Policy(t, nil).Given() },
		"does not say where":         func(t testing.TB) { dulytest.Policy(t, policy.New("P", policy.Config{})).WhenReacting() },
	} {
		mustFail(t, "dulytest.", test, says)
	}
}

func TestEventIDsRepeatWithinATestAndNotBetweenTests(t *testing.T) {
	firstID := func(t *testing.T) dcb.EventID { return dulytest.Command(t).When(dcb.Raise(frozen1)).Events()[0].ID }
	id := firstID(t)
	if again := firstID(t); again != id {
		t.Errorf("got %s and then %s", id, again)
	}
	t.Run("another", func(t *testing.T) {
		if firstID(t) == id {
			t.Errorf("got %s in both tests", id)
		}
	})
}
