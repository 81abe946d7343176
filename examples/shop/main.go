// Shop is a small shop built on Duly's managed lists. Running it gives a tour on
// a temporary file.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"time"

	"github.com/duly-go/duly/dcb/sqlite"
)

func main() {
	if len(os.Args) > 1 {
		fmt.Fprintln(os.Stderr, "shop takes no arguments: run it without any for a tour")
		os.Exit(2)
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "shop:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()

	folder, err := os.MkdirTemp("", "shop")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	backend, err := sqlite.Open(ctx, filepath.Join(folder, "shop.db"))
	if err != nil {
		return err
	}
	t := &tour{ctx: ctx, backend: backend}
	t.tell()
	return errors.Join(t.err, t.close(), backend.Close())
}
