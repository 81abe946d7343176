package readmodel_test

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/readmodel"
)

// A cached is a read model with snapshots, and what a start does to it.
type cached struct {
	*readmodel.Publishing[positions]
	store   *Store
	applied *List[string]
}

func newCached(t *testing.T) *cached {
	c := &cached{store: NewStore(t), applied: &List[string]{}}
	c.Publishing = newJobs(func(job string) { c.applied.Add(job) })
	c.Snapshots = readmodel.Snapshots{Dir: filepath.Join(t.TempDir(), "snapshots"), Version: 1}
	return c
}

// run starts and stops an app, and returns the events that it had to fold.
func (c *cached) run(t *testing.T) []string {
	c.applied = &List[string]{}
	Must(t, Start(t, c.store, duly.Config{}, c).Stop(t.Context()))
	return c.applied.All()
}

func (c *cached) edit(t *testing.T, change func([]byte) []byte) {
	files, err := filepath.Glob(filepath.Join(c.Snapshots.Dir, "*"))
	Must(t, err)
	Equal(t, "files", len(files), 1)
	content, err := os.ReadFile(files[0])
	Must(t, err)
	Must(t, os.WriteFile(files[0], change(content), 0o600))
}

func TestAStartFoldsOnlyWhatCameAfterTheSnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCached(t)
		Put(t, c.store, Added{Job: "a"}, Added{Job: "b"}, Noise{})
		Same(t, "folded at first", c.run(t), "a", "b")
		Put(t, c.store, Added{Job: "c"})
		Same(t, "folded then", c.run(t), "c")
		Same(t, "folded last", c.run(t))
		state, position := c.State()
		Same(t, "state", names(state), "a", "b", "c")
		Equal(t, "position", position, 4)
	})
}

func TestASnapshotIsWrittenWhileTheAppRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, other := newCached(t), newCached(t)
		Put(t, c.store, Many("j", 10_000)...)
		Start(t, c.store, duly.Config{}, c)
		other.store, other.Snapshots = c.store, c.Snapshots
		Same(t, "folded", other.run(t))

		Put(t, c.store, Many("k", 10_000)...)
		time.Sleep(time.Minute)
		synctest.Wait()
		Equal(t, "events folded after a quiet minute", len(other.run(t)), 0)
	})
}

func TestAStaleOrDamagedSnapshotIsDropped(t *testing.T) {
	replace := func(old, with string) func(*testing.T, *cached) {
		return func(t *testing.T, c *cached) {
			c.edit(t, func(content []byte) []byte { return bytes.Replace(content, []byte(old), []byte(with), 1) })
		}
	}
	for name, spoil := range map[string]func(*testing.T, *cached){
		"another version":  func(_ *testing.T, c *cached) { c.Snapshots.Version++ },
		"a changed value":  replace(`"1":"a"`, `"1":"x"`),
		"a changed header": replace(`"corrected":0`, `"corrected":7`),
		"a newer format":   replace(`"format":1`, `"format":2`),
		"cut short":        func(t *testing.T, c *cached) { c.edit(t, func(content []byte) []byte { return content[:20] }) },
		"another history": func(t *testing.T, c *cached) {
			c.store = NewStore(t)
			Put(t, c.store, Added{Job: "a"}, Noise{}, Noise{})
		},
		"a shorter history": func(t *testing.T, c *cached) {
			c.store = NewStore(t)
			Put(t, c.store, Added{Job: "a"})
		},
		"another query": func(_ *testing.T, c *cached) {
			snapshots := c.Snapshots
			c.Publishing = readmodel.NewPublishing("Jobs", dcb.NewFold(
				dcb.On(func(m *positions, e dcb.Event[Added]) { m.Set(e.Position, e.Data.Job); c.applied.Add(e.Data.Job) }),
				dcb.On(func(*positions, dcb.Event[Done]) {}),
			))
			c.Snapshots = snapshots
		},
		"a rebuild asked for while down": func(t *testing.T, c *cached) {
			Put(t, c.store, ops.Instruction{Action: ops.Rebuild, Processor: "Jobs", By: "operator"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := newCached(t)
				Put(t, c.store, Added{Job: "a"}, Noise{})
				c.run(t)
				spoil(t, c)
				Same(t, "folded", c.run(t), "a")
				state, _ := c.State()
				Same(t, "state", names(state), "a")
				Same(t, "folded after the new snapshot", c.run(t))
			})
		})
	}
}

func TestASnapshotThatCannotBeWrittenIsLoggedAndHarmsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCached(t)
		Must(t, os.WriteFile(c.Snapshots.Dir, nil, 0o600))
		var log bytes.Buffer
		app := Start(t, c.store, duly.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}, c)
		app.Raise(Added{Job: "a"})
		Must(t, app.Stop(t.Context()))
		Equal(t, "logged", strings.Contains(log.String(), "cannot write a snapshot"), true)
		Same(t, "folded", c.run(t), "a")
	})
}

func TestASnapshotBringsBackTheStateOrIsNotWritten(t *testing.T) {
	type amounts = readmodel.Map[string, big.Int]
	for key, folds := range map[string]int{"Ž \ufffd " + `\ufffd`: 1, "Ž"[:1]: 2} {
		synctest.Test(t, func(t *testing.T) {
			store, dir, folded := NewStore(t), t.TempDir(), 0
			Put(t, store, Added{Job: "a"})
			for range 2 {
				model := readmodel.NewPublishing("Amounts", dcb.NewFold(dcb.On(func(m *amounts, _ dcb.Event[Added]) {
					folded++
					m.Set(key, *big.NewInt(500))
				})))
				model.Snapshots.Dir = dir
				Must(t, Start(t, store, duly.Config{}, model).Stop(t.Context()))
				state, _ := model.State()
				amount, _ := state.Get(key)
				Equal(t, "amount", amount.String(), "500")
			}
			Equal(t, "folds", folded, folds)
		})
	}
}

func TestASnapshotWithASkippedEventFoldedInIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCached(t)
		snapshots := c.Snapshots
		c.Publishing = newJobs(func(job string) {
			if job == "poison" {
				panic("cannot fold it")
			}
		})
		c.Snapshots = snapshots
		app := Start(t, c.store, duly.Config{}, c)
		for _, job := range []string{"a", "b", "poison"} {
			result, err := app.Execute(t.Context(), dcb.Raise(Added{Job: job}))
			Must(t, err)
			synctest.Wait()
			if job != "a" {
				// As if another instance had stalled.
				Put(t, c.store, ops.Instruction{
					Action: ops.Skip, Processor: "Jobs", Event: result.Events[0].ID, By: "operator", Reason: "wrong",
				})
			}
		}
		_, err := c.Latest(t.Context())
		Must(t, err)
		Must(t, app.Stop(t.Context()))
		c.run(t)
		state, _ := c.State()
		Same(t, "state", names(state), "a")
	})
}

type box[T any] struct{ Value T }

func (b box[T]) Clone() box[T] { return b }

func buildCached[T any](t *testing.T) error {
	model := readmodel.NewPublishing("Model", dcb.NewFold(dcb.On(func(*box[T], dcb.Event[Added]) {})))
	model.Snapshots.Dir = t.TempDir()
	_, err := duly.Build(NewStore(t), duly.Config{Name: "test", Features: []duly.Feature{func(b *duly.Builder) { b.Add(model) }}})
	return err
}

type shown int

func (shown) MarshalJSON() ([]byte, error) { return []byte(`"a few"`), nil }

type tree struct {
	Children []*tree
	ByName   readmodel.Map[string, time.Time]
}

func TestBuildRefusesSnapshotsThatWouldLoseAPartOfTheState(t *testing.T) {
	Must(t, buildCached[tree](t))
	for want, err := range map[string]error{
		"leave out state.Value[string].mu": buildCached[readmodel.Map[string, struct{ mu int }]](t),
		"leave out state.Value.Hidden": buildCached[struct {
			Hidden int `json:"-"`
		}](t),
		"remove the option": buildCached[struct {
			Amount json.Number `json:",string"`
		}](t),
		"use *big.Int there":        buildCached[map[string]big.Int](t),
		"use a string or Unix time": buildCached[map[time.Time]int](t),
		"need not equal":            buildCached[map[struct{ time.Time }]int](t),
		"one direction only":        buildCached[shown](t),
		"tag it omitzero": buildCached[struct {
			Cards map[string]bool `json:",omitempty"`
		}](t),
		`JSON calls "Value"`: buildCached[struct {
			box[int]
			Value int
		}](t),
		"use a concrete type":     buildCached[[]error](t),
		"use strings or integers": buildCached[map[float64]int](t),
		"give the field a name": buildCached[struct {
			readmodel.Map[string, int]
			Total int
		}](t),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Build = %v, want %q", err, want)
		}
	}
}
