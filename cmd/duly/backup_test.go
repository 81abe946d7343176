package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/policy"
)

type addPair int

func (n addPair) Execute(_ context.Context, d *dcb.Decision) error {
	d.Raise(Added{Job: fmt.Sprint(n, "a")})
	d.Raise(Added{Job: fmt.Sprint(n, "b")})
	return nil
}

func TestAnAppCarriesOnFromABackupTakenUnderLoad(t *testing.T) {
	path, backup := newPath(t), newPath(t)
	s, store := onFile(t, path), openStore(t, path)
	app := Build(t, store, duly.Config{}, noting(policy.FromNowOn), Work(Finish))
	Must(t, app.Start(t.Context()))
	loading, endLoad := context.WithCancel(t.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer endLoad()
	load.Go(func() {
		for i := 0; loading.Err() == nil; i++ {
			_, _ = app.Execute(loading, addPair(i))
		}
	})
	await[note](t, store, 20)
	await[Done](t, store, 20)
	contains(t, s.ok("backup", backup), "backed up")
	contains(t, s.ok("verify"), "ok")
	s.fails(exitRefused, "never replaces", "backup", backup)
	s.fails(exitRefused, "add --replace", "restore", backup)
	s.fails(exitRefused, "in use", "restore", backup, "--replace")
	endLoad()
	load.Wait()
	Must(t, app.Stop(t.Context()))
	Must(t, store.Close())

	onFile(t, backup).ok("verify")
	Equal(t, "the backup is a prefix of the log", strings.HasPrefix(s.ok("export"), onFile(t, backup).ok("export")), true)
	contains(t, s.ok("restore", backup, "--replace"), "is kept as")

	store = openStore(t, path)
	Equal(t, "half an append", len(Payloads[Added](t, store))%2, 0)
	bookmarks, err := store.Bookmarks(t.Context())
	Must(t, err)
	notes := Stored[note](t, store)
	causes := everything(t, store)
	Equal(t, "the bookmark's event", causes[bookmarks["Note"]-1].ID, dcb.CausedBy.ID(notes[len(notes)-1]))

	Put(t, store, Added{Job: "after"})
	var jobs []note
	var done []Done
	for _, added := range Payloads[Added](t, store) {
		jobs, done = append(jobs, note(added.Job)), append(done, Done(added.Job))
	}
	Must(t, Build(t, store, duly.Config{}, noting(policy.FromNowOn), Work(Finish)).Start(t.Context()))
	Same(t, "the notes", await[note](t, store, len(jobs)), jobs...)
	Same(t, "the jobs done", slices.Sorted(slices.Values(await[Done](t, store, len(done)))), slices.Sorted(slices.Values(done))...)
}

func TestADamagedFileFailsVerifyAndIsNotRestored(t *testing.T) {
	path, backup, target := newPath(t), newPath(t), newPath(t)
	onFile(t, path).reading(line(1, "")).ok("import", "-")
	onFile(t, path).ok("backup", backup)
	Equal(t, "the verdict", onFile(t, backup).ok("verify", "--json"), `{"ok":true,"events":1,"keys":0,"bookmarks":0}`+"\n")
	Must(t, os.Truncate(backup, 3*4096))
	stdout, _ := onFile(t, backup).exits(exitUnhealthy, "verify", "--json")
	contains(t, stdout, `{"ok":false,"problems":["`)
	onFile(t, target).fails(exitUnhealthy, "damaged", "restore", backup)
	nothingBeside(t, target)
}

func TestAMistypedPathCreatesNothing(t *testing.T) {
	path, out := newPath(t), newPath(t)
	for _, command := range []string{
		"status", "events", "events --follow", "todo", "export", "verify", "restart P", "backup " + out, "import " + out, "restore " + out,
	} {
		onFile(t, path).exits(exitInvalid, strings.Fields(command)...)
	}
	nothingBeside(t, path)
	nothingBeside(t, out)

	Must(t, os.WriteFile(path, nil, 0o644))
	onFile(t, path).fails(exitFailed, "not a Duly store", "restart", "P")
	info, err := os.Stat(path)
	Must(t, err)
	Equal(t, "the size of an empty file", info.Size(), 0)
}
