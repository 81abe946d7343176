// Bench measures Duly beside its references, in turn and in one run.
//
//	go run . [flags] [name...]
//
// Both sides sync every commit: the references read WAL and synchronous=FULL back
// from their connections, and Duly does not open a file without doing the same.
// Duly is driven through its public API. Every trial checks what it stored or
// read, and a figure is the median of its rounds.
//
// The exit status says whether the measurements worked, not whether they met
// their targets.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"time"
)

type options struct {
	sizes
	names                 []string
	json, keep            bool
	dir, chart, from, cpu string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, parseFlags(), os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() options {
	o := options{sizes: fullSizes()}
	quick := flag.Bool("quick", false, "use a quarter of the history, and fewer and shorter rounds")
	soak := flag.Duration("soak", 10*time.Minute, "the length of the soak run")
	flag.BoolVar(&o.json, "json", false, "print a JSON line for each ratio, and all else on stderr")
	flag.StringVar(&o.dir, "dir", os.TempDir(), "the `folder` for the files, which must be on a real disk")
	flag.BoolVar(&o.keep, "keep", false,
		"keep filled stores in "+keptStores+" under -dir, and reuse them; delete it when the file format changes")
	flag.StringVar(&o.cpu, "cpuprofile", "", "write a CPU profile of Duly's timed parts to `file`")
	flag.StringVar(&o.chart, "chart", "", "draw the ratios against their targets in an SVG `file`")
	flag.StringVar(&o.from, "from", "", "measure nothing, and report the saved -json output in `file`")
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "Usage: go run . [flags] [name...]\n\nBy default: %s\nOnly by name: %s\n\n",
			strings.Join(names(standard()), " "), strings.Join(names(extras()), " "))
		flag.PrintDefaults()
	}
	// Flags may follow names.
	flag.Parse()
	for flag.NArg() > 0 {
		o.names = append(o.names, flag.Arg(0))
		_ = flag.CommandLine.Parse(flag.Args()[1:])
	}
	if *quick {
		o.sizes = quickSizes()
	}
	o.soak = *soak
	return o
}

func run(ctx context.Context, o options, stdout, stderr io.Writer) error {
	chosen, err := choose(o.names)
	if err != nil {
		return err
	}
	r := &report{json: o.json, stdout: stdout, stderr: stderr}
	if o.from != "" {
		err = r.load(o.from, o.names)
	} else {
		err = measureAll(ctx, o, chosen, r)
	}
	err = errors.Join(err, r.finish())
	if o.chart != "" {
		err = errors.Join(err, writeChart(o.chart, r.results))
	}
	return err
}

// measureAll carries on after a failure, so that one does not cost the whole run.
func measureAll(ctx context.Context, o options, chosen []benchmark, r *report) (failures error) {
	l, err := newLab(o, r.stderr)
	if err != nil {
		return err
	}
	l.say("%s on %s/%s, %d cores, a history of %s events, files in %s",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), number(float64(l.history)), l.root)
	for _, b := range chosen {
		l.say("%s", b.name)
		began := time.Now()
		if err := errors.Join(b.run(ctx, l, r), l.sweep()); err != nil {
			l.say("  failed: %v", err)
			failures = errors.Join(failures, fmt.Errorf("%s: %w", b.name, err))
		}
		l.say("  took %s", time.Since(began).Round(100*time.Millisecond))
		if ctx.Err() != nil {
			break
		}
	}
	return errors.Join(failures, l.profiler.write(), l.close())
}
