package dulytest_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/testing/dulytest"
)

// The cases are those of the examples at github.com/dcb-events/dcb-events.github.io,
// by that site's authors, under CC BY-SA 4.0. They are not part of this repository.
const casesFolder = "../../../shared/data/dcb-examples"

type caseFile struct {
	Meta      struct{ Extends string }
	EventTags map[string][]string
	TestCases []struct {
		Description       string
		GivenEvents       []message
		WhenCommand       message
		ThenExpectedEvent *message
		ThenExpectedError string
	}
}

// A message is an event or a command of a case. As an event it owes nothing to
// the Go types under test.
type message struct {
	Type string
	Data json.RawMessage
}

func (m message) EventType() string            { return m.Type }
func (m message) MarshalJSON() ([]byte, error) { return m.Data, nil }

func readCases(t *testing.T, name string) (file caseFile) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(casesFolder, name))
	err = errors.Join(err, json.Unmarshal(data, &file))
	if err != nil {
		t.Fatal(err)
	}
	if file.Meta.Extends != "" {
		base := readCases(t, file.Meta.Extends+".json")
		maps.Copy(file.EventTags, base.EventTags)
		file.TestCases = append(base.TestCases, file.TestCases...)
	}
	return file
}

// event fills in the file's tag templates.
func (f caseFile) event(t *testing.T, m message) dcb.Payload {
	t.Helper()
	var fields map[string]any
	if err := json.Unmarshal(m.Data, &fields); err != nil {
		t.Fatal(err)
	}
	var tags []dcb.Tag
	for _, tag := range f.EventTags[m.Type] {
		for name, value := range fields {
			tag = strings.ReplaceAll(tag, "{data."+name+"}", fmt.Sprint(value))
		}
		tags = append(tags, dcb.Tag(tag))
	}
	return dulytest.Tagged(m, tags...)
}

func (m message) command(t *testing.T) dcb.Command {
	t.Helper()
	command := map[string]dcb.Command{
		"defineCourse": &DefineCourse{}, "changeCourseCapacity": &ChangeCapacity{}, "subscribeStudentToCourse": &Subscribe{},
		"createInvoice": &CreateInvoice{}, "placeOrder": &PlaceOrder{},
	}[m.Type]
	if err := json.Unmarshal(m.Data, command); err != nil {
		t.Fatalf("command %q: %v", m.Type, err)
	}
	return command
}

// reasonIn recognises the rule that a case's error text is about.
func reasonIn(t *testing.T, text string) error {
	t.Helper()
	for word, reason := range map[string]error{
		"exists": errCourseTaken, "not exist": errNoCourse, "booked": errCourseFull,
		"this course": errSubscribed, "5 courses": errTooManyCourses, "submission": errTokenUsed,
	} {
		if strings.Contains(text, word) {
			return reason
		}
	}
	t.Fatalf("no rule is known for %q", text)
	return nil
}

func TestThePublishedDCBExamples(t *testing.T) {
	entries, err := os.ReadDir(casesFolder)
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the cases are not at", casesFolder)
	}
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return filepath.Ext(entry.Name()) != ".json" })
	if len(entries) == 0 {
		t.Fatal("found no cases:", err)
	}
	for _, entry := range entries {
		file := readCases(t, entry.Name())
		for _, c := range file.TestCases {
			t.Run(entry.Name()+"/"+c.Description, func(t *testing.T) {
				test := dulytest.Command(t)
				for _, given := range c.GivenEvents {
					test.Given(file.event(t, given))
				}
				test.When(c.WhenCommand.command(t))
				if c.ThenExpectedEvent != nil {
					test.ThenEvents(file.event(t, *c.ThenExpectedEvent))
				} else {
					test.ThenError(dcb.ErrRejected).ThenError(reasonIn(t, c.ThenExpectedError)).ThenNoEvents()
				}
			})
		}
	}
}
