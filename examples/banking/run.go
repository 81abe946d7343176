package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"golang.org/x/term"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/examples/banking/bank"
	"github.com/duly-go/duly/examples/banking/request"
)

type runCommand struct {
	DB string `required:"" placeholder:"FILE" help:"The bank's file, created if it is missing."`
	gatewayFlags
	Requests string `arg:"" help:"A file with one JSON request a line."`
}

type report struct {
	bank.Summary
	Rejected int `json:"rejected"`
}

func (c runCommand) Run(ctx context.Context) error {
	config, err := c.config(c.DB)
	if err != nil {
		return err
	}
	lines, err := readRequests(c.Requests)
	if err != nil {
		return err
	}
	backend, err := sqlite.Open(ctx, c.DB)
	if err != nil {
		return err
	}
	defer backend.Close()
	return withBank(ctx, backend, config, func(b *bank.Bank) error {
		result, err := execute(ctx, b, lines)
		switch {
		case err == nil:
			return json.NewEncoder(os.Stdout).Encode(result)
		case ctx.Err() != nil:
			return errors.New("interrupted: run the same file again to carry on")
		}
		return err
	})
}

func readRequests(path string) ([]request.Line, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	lines, err := request.ReadLines(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w (nothing was executed)", path, err)
	}
	if len(lines) == 0 {
		fmt.Fprintf(os.Stderr, "banking: %s holds no requests, so only pending work is done\n", path)
	}
	return lines, nil
}

func execute(ctx context.Context, b *bank.Bank, lines []request.Line) (result report, err error) {
	defer progress("")
	for i, line := range lines {
		if i%100 == 0 {
			progress(fmt.Sprintf("%d of %d requests", i, len(lines)))
		}
		switch err := b.SubmitFinal(ctx, line.Request, "file"); {
		case errors.Is(err, dcb.ErrRejected):
			result.Rejected++
		case err != nil:
			return result, fmt.Errorf("line %d: %w (the lines before it were executed)", line.Number, err)
		}
	}
	progress("waiting for pending work")
	result.Summary, err = b.Settle(ctx)
	return result, err
}

// progress replaces the last line of a terminal, and keeps out of files and pipes.
func progress(text string) {
	if term.IsTerminal(int(os.Stderr.Fd())) {
		fmt.Fprintf(os.Stderr, "%-40s\r", text)
	}
}
