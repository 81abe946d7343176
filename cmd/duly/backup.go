package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/ops"
)

type backupCommand struct {
	Out string `arg:"" help:"The file to make. It must not exist."`
}

func (c backupCommand) Run(ctx context.Context, in *invocation) error {
	store, err := in.maintained()
	if err != nil {
		return err
	}
	if c.Out == "-" {
		return usage("a backup is a file: name one, or use duly export to write events to standard output")
	}
	contents, err := store.BackupTo(ctx, c.Out, in.progress.show)
	if err != nil {
		return err
	}
	return answer(in, contents, "backed up %s to %s", describe(contents), c.Out)
}

type restoreCommand struct {
	Backup  string `arg:"" help:"A file that duly backup made."`
	Replace bool   `help:"Replace the store at --db, which must not be in use. It is kept under another name."`
}

type restored struct {
	ops.Contents
	Replaced string `json:"replaced,omitempty"`
}

func (c restoreCommand) Run(ctx context.Context, in *invocation) error {
	path, err := in.file()
	if err != nil {
		return err
	}
	contents, replaced, err := sqlite.File(path).Restore(ctx, c.Backup, c.Replace, in.progress.show)
	if err != nil {
		return err
	}
	kept := ""
	if replaced != "" {
		kept = "; what was there is kept as " + replaced
	}
	return answer(in, restored{contents, replaced}, "restored %s to %s%s", describe(contents), path, kept)
}

type verifyCommand struct{}

type verdict struct {
	OK bool `json:"ok"`
	*ops.Contents
	Problems []string `json:"problems,omitempty"`
}

func (verifyCommand) Run(ctx context.Context, in *invocation) error {
	store, err := in.maintained()
	if err != nil {
		return err
	}
	contents, err := store.Verify(ctx, in.progress.show)
	if err == nil {
		return answer(in, verdict{OK: true, Contents: &contents}, "ok: %s", describe(contents))
	}
	damage, damaged := errors.AsType[*ops.DamageError](err)
	if !damaged {
		return err
	}
	in.progress.clear()
	// The exit code is the verdict, whether or not anyone reads the details.
	if in.JSON {
		_ = printJSON(in.stdout, verdict{Problems: damage.Problems})
	} else {
		for _, problem := range damage.Problems {
			_ = in.say("%s", problem)
		}
	}
	return fail(exitUnhealthy, "%s is damaged: restore a backup, or save what duly export can still read", in.DB)
}

func describe(c ops.Contents) string {
	return fmt.Sprintf("%s, %s and %s", plural(c.Events, "event"), plural(c.Keys, "key"), plural(c.Bookmarks, "bookmark"))
}
