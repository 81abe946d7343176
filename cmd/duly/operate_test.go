package main

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/ops/console"
	"github.com/duly-go/duly/policy"
)

const secret = "0123456789abcdef"

func consoleOf(t *testing.T, app *App) http.Handler {
	t.Helper()
	authorizer, err := console.Token(secret)
	Must(t, err)
	handler, err := console.New(app.App, authorizer)
	Must(t, err)
	return handler
}

func onConsole(t *testing.T, handler http.Handler) shell {
	mux := http.NewServeMux()
	mux.Handle("/ops/", handler)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return shell{t: t, flags: []string{"--url", server.URL + "/ops"}, env: map[string]string{"DULY_TOKEN": secret}}
}

// bothWays runs a test against a running app, by its file and by its console.
func bothWays(t *testing.T, test func(*testing.T, shell, dcb.Store), components func() []duly.Component) {
	for _, way := range []string{"db", "url"} {
		t.Run(way, func(t *testing.T) {
			path := newPath(t)
			s, store := onFile(t, path), openStore(t, path)
			app := Build(t, store, duly.Config{Instance: "here"}, components()...)
			Must(t, app.Start(t.Context()))
			if way == "url" {
				s = onConsole(t, consoleOf(t, app))
			}
			test(t, s, store)
		})
	}
}

func noComponents() []duly.Component { return nil }

func TestAStalledPolicyIsFoundAndMovedOn(t *testing.T) {
	bothWays(t, func(t *testing.T, s shell, store dcb.Store) {
		poison := Put(t, store, Added{Job: "poison"}, Added{Job: "next"}).Events[0].ID
		status := s.shows("duly skip Note "+string(poison), "status")
		contains(t, status, "Note       policy  failing  here    2", `panic: \x1b]0;owned`)
		wantHarmless(t, status)
		Equal(t, "the stalled event", decodeLines[overview](t, s.ok("status", "--json"))[0].Processors[0].StalledOn, poison)
		s.fails(exitUnhealthy, `"Note" is failing`, "status", "--check")

		s.fails(exitInvalid, "needs --reason", "skip", "Note", string(poison))
		s.fails(exitRefused, "only that one", "skip", "Note", "01KJP8Q0A0M3V7T2X9RZ4B6C5D", "--reason", "r")
		s.fails(exitInvalid, `is not one of ["Note"]`, "restart", "Nope")
		s.ok("skip", "Note", strings.ToLower(string(poison)), "--reason", "done by phone", "--by", "ann")
		Same(t, "the notes", await[note](t, store, 1), "next")
		Same(t, "the instructions", Payloads[ops.Instruction](t, store),
			ops.Instruction{Action: ops.Skip, Processor: "Note", By: "ann", Reason: "done by phone", Event: poison})
		s.shows("running", "status", "--check")

		s.ok("stop", "Note", "--reason", hostile, "--by", "auditor")
		wantHarmless(t, s.shows("stopped by auditor", "status"))
		s.ok("restart", "Note")
		Put(t, store, Added{Job: "last"})
		Same(t, "the notes", await[note](t, store, 2), "next", "last")
		contains(t, s.ok("hand-over", "Note", "--to", "there", "--json"), `"action":"hand-over"`, `"to":"there"`)
		for _, command := range []string{"sweep Note", "rebuild Note", "retry Note item"} {
			s.fails(exitInvalid, `does not take "`+strings.Fields(command)[0], strings.Fields(command)...)
		}
	}, func() []duly.Component { return []duly.Component{noting(policy.FromNowOn)} })
}

func TestTodoListsItems(t *testing.T) {
	bothWays(t, func(t *testing.T, s shell, store dcb.Store) {
		Put(t, store, Added{Job: hostile}, Added{Job: "later", Due: time.Date(2200, 1, 2, 3, 4, 5, 0, time.UTC)})
		listed := s.shows("later", "todo")
		contains(t, listed, "deferred", "2200-01-02T03:04:05Z")
		wantHarmless(t, listed)
		due := decodeLines[listedItem](t, s.ok("todo", "Work", "--status", "due", "--json", "--limit", "0"))
		Equal(t, "the due items", len(due) == 1 && due[0].ID == hostile && due[0].Processor == "Work", true)
		stdout, stderr := s.exits(exitDone, "todo", "--limit", "1", "--json")
		Equal(t, "the number of items", strings.Count(stdout, "\n"), 1)
		contains(t, stderr, `"Work"`, "--limit")
		s.fails(exitInvalid, "no item has the status", "todo", "--status", "stuck")
		s.ok("sweep", "Work")
	}, func() []duly.Component {
		return []duly.Component{Work(func(context.Context, *automation.Writer, Item) error { return errors.New("down") })}
	})
}

func TestEventsAreSelectedAndFollowed(t *testing.T) {
	bothWays(t, func(t *testing.T, s shell, store dcb.Store) {
		Equal(t, "an empty store", s.ok("events", "--json", "--last", "3"), "")
		Put(t, store, Done("a,b"), Noise{}, Done(hostile), Done("a,b"))
		Put(t, store, Many("j", 1100)...)
		for flags, want := range map[string][]dcb.Position{
			`--query [{"types":["Noise"]},{"tags":["job:a,b"]}]`: {1, 2, 4},
			"--tag job:a,b --after 1":                            {4},
			"--type Done --type Noise --up-to 3":                 {1, 2, 3},
			"--stream system":                                    nil,
			"--after 2000":                                       nil,
			"--after 998 --limit 3":                              {999, 1000, 1001},
			"--type Done --last 2":                               {3, 4},
			"--type Done --last 9":                               {1, 3, 4},
			"--last 1050 --limit 1":                              {55},
			"--last 0":                                           nil,
			"--follow --limit 2":                                 {1, 2},
		} {
			Same(t, flags, positions(t, s.ok(strings.Fields("events --json "+flags)...)), want...)
		}
		Equal(t, "the number of events", len(positions(t, s.ok("export"))), 1104)
		wantHarmless(t, s.ok("events", "--limit", "4"))
		for query, words := range map[string]string{
			`[{"type":"A"}]`: `unknown field "type"`,
			"":               "it is empty",
			"[]":             "leave out --query",
			"{":              "write it as",
		} {
			s.fails(exitInvalid, words, "events", "--query", query)
		}

		next, interrupt := s.follow("events", "--json", "--follow", "--last", "1", "--type", "Done")
		Same(t, "the newest", positions(t, next()), 4)
		Put(t, store, Noise{}, Done("new"))
		Same(t, "the next", positions(t, next()), 1106)
		Equal(t, "the exit code", interrupt(), exitDone)
	}, noComponents)
}

func TestFollowingOutlastsAnOutage(t *testing.T) {
	store := openStore(t, newPath(t))
	handler := consoleOf(t, Build(t, store, duly.Config{}))
	var requests atomic.Int32
	s := onConsole(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 2 {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			handler.ServeHTTP(w, r)
		}
	}))
	Put(t, store, Noise{})
	next, interrupt := s.follow("events", "--json", "--follow")
	Same(t, "the first", positions(t, next()), 1)
	Put(t, store, Noise{})
	Same(t, "the second", positions(t, next()), 2)
	Equal(t, "the exit code", interrupt(), exitDone)
}

func TestTheTokenComesFromTheEnvironmentOrAFile(t *testing.T) {
	s := onConsole(t, consoleOf(t, Build(t, openStore(t, newPath(t)), duly.Config{})))
	s.fails(exitInvalid, "no cluster", "cluster", "members")
	s.env = nil
	s.fails(exitDenied, "wants a token", "status")
	s.env = map[string]string{"DULY_TOKEN": "wrong"}
	s.fails(exitDenied, "does not accept the token", "status")
	file := filepath.Join(t.TempDir(), "token")
	Must(t, os.WriteFile(file, []byte(secret+"\r\n"), 0o600))
	contains(t, s.ok("status", "--token-file", file), "0 events")
}

func TestWhatIsNoConsoleIsNamed(t *testing.T) {
	onConsole(t, http.NotFoundHandler()).fails(exitInvalid, "is not a console", "status")
	onConsole(t, http.RedirectHandler("/login", http.StatusFound)).fails(exitInvalid, `redirects to "/login"`, "restart", "P")
	cut := onConsole(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	cut.fails(exitUnavailable, "no answer", "status")
	cut.fails(exitOutcomeUnknown, "look before repeating it", "restart", "P")

	bare := shell{t: t}
	bare.fails(exitInvalid, "--db FILE, or its console with --url", "status")
	bare.fails(exitInvalid, "not a web address", "status", "--url", "ops")
	bare.fails(exitInvalid, "--help", "statsu")
	cut.fails(exitInvalid, "can't be used together", "status", "--db", "app.db")
	cut.fails(exitInvalid, "works on the store's file", "verify")
	contains(t, bare.ok(), "Exit codes")
}
