package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/consoleapi"
	"github.com/duly-go/duly/internal/eventfile"
	"github.com/duly-go/duly/ops"
)

type exportCommand struct{}

func (exportCommand) Run(ctx context.Context, in *invocation) error {
	d, err := in.connect(ctx, reading)
	if err != nil {
		return err
	}
	defer d.close()
	if in.URL != "" {
		in.note("a console gives neither fingerprints nor the white space in payloads: export with --db to keep those")
	}
	write, quiet := linesOfEvents(ctx, in, d), isTerminal(in.stdout)
	all := consoleapi.EventsRequest{ReadRequest: dcb.ReadRequest{Query: dcb.All()}}
	err = eventsCommand{}.each(ctx, in, d, all, func(page consoleapi.EventsPage) error {
		if !quiet {
			in.progress.show("exporting", int64(page.Next), int64(page.Head))
		}
		return write(page)
	})
	if err != nil {
		return fmt.Errorf("the export is incomplete: %w", err)
	}
	return nil
}

type importCommand struct {
	File string `arg:"" help:"The events, one a line; - for standard input."`
}

func (c importCommand) Run(ctx context.Context, in *invocation) error {
	store, err := in.maintained()
	if err != nil {
		return err
	}
	source, name := &meteredReader{Reader: in.stdin, progress: in.progress}, "standard input"
	if c.File != "-" {
		file, err := os.Open(c.File)
		if err != nil {
			return err
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil {
			source.total = info.Size()
		}
		source.Reader, name = file, c.File
	}
	interruptible, release := untilDone(ctx, source.Reader)
	defer release()
	source.Reader = interruptible

	imported, err := store.Import(ctx, eventfile.Read(source), in.progress.show)
	if err != nil {
		return fmt.Errorf("import %s: %w\n%s", name, err, adviceAfterImport(imported, err))
	}
	if imported.Anonymous > 0 {
		in.note("%s had neither id nor key, and another import of this file would store those again", plural(imported.Anonymous, "event"))
	}
	return answer(in, imported, "stored %s, skipped %d already there", plural(imported.Stored, "event"), imported.Skipped)
}

func adviceAfterImport(imported ops.Imported, err error) string {
	_, clash := errors.AsType[*ops.LineError](err)
	switch {
	case errors.Is(err, dcb.ErrOutcomeUnknown):
		return "Mend the disk, and import the same file again"
	case imported.Stored == 0:
		return "Nothing was stored"
	case clash:
		return fmt.Sprintf("Another writer took it after the file was checked, and %s had been stored by then",
			plural(imported.Stored, "event"))
	}
	return fmt.Sprintf("It stored %s: import the same file again to carry on", plural(imported.Stored, "event"))
}

// untilDone ends a read that waits on a pipe or a terminal when ctx does.
func untilDone(ctx context.Context, source io.Reader) (io.Reader, func()) {
	reader, writer := io.Pipe()
	go func() {
		_, err := io.Copy(writer, source)
		writer.CloseWithError(err)
	}()
	stop := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	return reader, func() {
		stop()
		_ = reader.Close()
	}
}
