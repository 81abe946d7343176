package main

import (
	"bytes"
	"errors"
	"os"
	"runtime"
	"runtime/pprof"
	"time"

	"github.com/google/pprof/profile"
)

// A profiler records the CPU during the timed parts alone. The runtime cannot
// pause a profile, so each part gets its own and they are merged.
type profiler struct {
	// path is empty for no profile.
	path  string
	parts []*profile.Profile
}

func (p *profiler) timed(work func() error) (time.Duration, error) {
	if p.path == "" {
		return timed(work)
	}
	runtime.GC()
	var recording bytes.Buffer
	if err := pprof.StartCPUProfile(&recording); err != nil {
		return 0, err
	}
	took, err := elapsed(work)
	pprof.StopCPUProfile()
	if err != nil {
		return took, err
	}
	part, err := profile.Parse(&recording)
	if err == nil {
		p.parts = append(p.parts, part)
	}
	return took, err
}

func (p *profiler) write() error {
	if len(p.parts) == 0 {
		return nil
	}
	merged, err := profile.Merge(p.parts)
	if err != nil {
		return err
	}
	file, err := os.Create(p.path)
	if err != nil {
		return err
	}
	return errors.Join(merged.Write(file), file.Close())
}
