package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/duly-go/duly/ops"
)

type statusCommand struct {
	Check bool `help:"Exit with 4 unless there are processors and all are running."`
}

func (c statusCommand) Run(ctx context.Context, in *invocation) error {
	d, err := in.connect(ctx, reading)
	if err != nil {
		return err
	}
	defer d.close()
	seen, err := d.overview(ctx)
	if err != nil {
		return err
	}
	if in.JSON {
		err = printJSON(in.stdout, seen)
	} else {
		err = printOverview(in, seen)
	}
	if err != nil || !c.Check {
		return err
	}
	return checkRunning(seen.Processors)
}

func checkRunning(processors []ops.Status) error {
	var others []string
	for _, p := range processors {
		if p.State != ops.StateRunning {
			others = append(others, fmt.Sprintf("%q is %s", p.Name, p.State))
		}
	}
	switch {
	case len(processors) == 0:
		return fail(exitUnhealthy, "no processor is known")
	case len(others) > 0:
		return fail(exitUnhealthy, "%s", strings.Join(others, ", "))
	}
	return nil
}

func printOverview(in *invocation, seen overview) error {
	err := in.say("%s, %s", plural(int64(seen.Head), "event"), plural(int64(len(seen.Processors)), "processor"))
	if err != nil || len(seen.Processors) == 0 {
		return err
	}
	t := newTable("PROCESSOR", "KIND", "STATE", "HOLDER", "LAG", "BACKLOG", "WAITING", "HANDLED", "FAILED")
	var troubles []string
	for _, p := range seen.Processors {
		figure := func(value int64) string {
			if p.Kind == "" {
				return "" // no holder has reported, so zero would be a guess
			}
			return strconv.FormatInt(value, 10)
		}
		t.add(p.Name, string(p.Kind), string(p.State), p.Holder, figure(p.Lag), figure(int64(p.Backlog)),
			age(p.BacklogSince, seen.Now), figure(p.ItemsHandled), figure(p.ItemsFailed))
		if lines := append(callsOf(p, seen.Now), troubleOf(p, seen.Now, in.sourceFlags())...); len(lines) > 0 {
			troubles = append(troubles, "", p.Name)
			for _, line := range lines {
				troubles = append(troubles, "  "+line)
			}
		}
	}
	err = in.say("")
	if err == nil {
		err = t.print(in.stdout)
	}
	for _, line := range troubles {
		if err == nil {
			err = in.say("%s", line)
		}
	}
	return err
}

// callsOf says which calls a processor has in flight, and why it begins no other.
func callsOf(p ops.Status, now time.Time) (lines []string) {
	if call := p.OldestCall; call != nil {
		lines = append(lines, fmt.Sprintf("%s in flight; the oldest began %s ago, on item %s",
			plural(int64(p.CallsInFlight), "call"), age(call.Since, now), call.Item))
	}
	if p.CallsOverdue > 0 {
		lines = append(lines, plural(int64(p.CallsOverdue), "call")+
			" overdue: cancelled, but still running; make the handler return when its context ends")
	}
	if wait := p.Waiting; wait != nil {
		var until string
		switch {
		case wait.Until.IsZero():
			until = " until a running one ends"
		case wait.Until.Sub(now) >= time.Second:
			until = " for another " + age(now, wait.Until)
		}
		lines = append(lines, fmt.Sprintf("the next call waits%s: %s", until, causeOf(wait.Reason)))
	}
	return lines
}

func causeOf(reason ops.WaitReason) string {
	switch reason {
	case ops.WaitRate:
		return "it is at its rate limit"
	case ops.WaitRetryAfter:
		return "the other system is down or asked for a pause"
	case ops.WaitBackoff:
		return "it backs off after a failure"
	}
	return string(reason) // from a later release
}

// troubleOf says what holds a processor up, and which command moves it on.
func troubleOf(p ops.Status, now time.Time, source string) (lines []string) {
	if p.State == ops.StateUnassigned {
		lines = append(lines, "no instance runs it: start one that has it; in a cluster, check the quorum with `duly cluster members`")
	}
	if stop := p.StoppedBy; stop != nil {
		lines = append(lines, fmt.Sprintf("stopped by %s %s ago: %s", stop.By, age(stop.At, now), stop.Reason))
	}
	if failure := p.LastFailure; failure != nil && (p.State != ops.StateRunning || p.ItemsStuck > 0) {
		where := ""
		if failure.Item != "" {
			where = " on item " + failure.Item
		}
		cause := ": " + failure.Error
		if p.StoppedBy != nil && p.StoppedBy.Reason == failure.Error {
			cause = "" // it stopped itself, and the line above says why
		}
		lines = append(lines, fmt.Sprintf("last failed %s ago%s%s", age(failure.At, now), where, cause))
	}
	if p.ItemsStuck > 0 {
		lines = append(lines, plural(int64(p.ItemsStuck), "item")+" set aside; see: duly todo "+shellWord(p.Name)+source)
	}
	if p.ItemsAbandoned > 0 {
		lines = append(lines,
			plural(int64(p.ItemsAbandoned), "item")+" abandoned; see: duly todo "+shellWord(p.Name)+" --status abandoned"+source,
			"to retry every abandoned item: duly retry "+shellWord(p.Name)+" --all"+source)
	}
	if p.StalledOn != "" {
		lines = append(lines, fmt.Sprintf("to pass over the event for good: duly skip %s %s --reason WHY%s",
			shellWord(p.Name), shellWord(string(p.StalledOn)), source))
	}
	if p.State == ops.StateStopped || p.State == ops.StateFailing || p.Waiting != nil && p.Waiting.Reason == ops.WaitRetryAfter {
		lines = append(lines, "to try again now: duly restart "+shellWord(p.Name)+source)
	}
	return lines
}

// sourceFlags repeats how the deployment was reached, so that a suggested command runs as it stands.
func (g globals) sourceFlags() string {
	if g.URL == "" {
		return " --db " + shellWord(g.DB)
	}
	flags := " --url " + shellWord(g.URL)
	if g.TokenFile != "" {
		flags += " --token-file " + shellWord(g.TokenFile)
	}
	return flags
}

// shellWord keeps a name a single harmless word in a command that may be pasted.
func shellWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/:"
	if strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
