package dulytest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/duly-go/duly/dcb"
)

const (
	wildcard = "*"
	// A diff shows this many lines at most, and this many equal ones in a row.
	maxDiffLines, maxContext = 60, 6
)

// ignoredFields holds, for each event type, the paths of fields that may differ.
type ignoredFields map[string][]string

// line returns an event in a form that is equal for equal events.
func (f ignoredFields) line(event dcb.Record) string {
	var data any
	decoder := json.NewDecoder(bytes.NewReader(event.Data))
	decoder.UseNumber()
	if err := decoder.Decode(&data); err != nil {
		data = string(event.Data) // a Raw event that is not JSON equals no stored one
	}
	tags := slices.DeleteFunc(slices.Clone(event.Tags), dcb.Tag.IsTracing)
	for _, path := range f[event.Type] {
		mask(data, strings.Split(path, "."), tags)
	}
	slices.Sort(tags)

	var line strings.Builder
	if event.Stream != dcb.DomainStream {
		line.WriteString(event.Stream + "/")
	}
	line.WriteString(event.Type)
	if event.Version != 1 {
		fmt.Fprintf(&line, " v%d", event.Version)
	}
	line.WriteString(" " + jsonText(data))
	if len(tags) > 0 {
		fmt.Fprintf(&line, " tags %q", tags)
	}
	return line.String()
}

func (f ignoredFields) lines(events []dcb.Record) []string {
	lines := make([]string, len(events))
	for i, event := range events {
		lines[i] = f.line(event)
	}
	return lines
}

func jsonText(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err.Error()
	}
	return strings.TrimSpace(text.String())
}

// mask hides the field at path, and the id in each tag that was made from it.
func mask(data any, path []string, tags []dcb.Tag) {
	switch data := data.(type) {
	case []any:
		for _, element := range data {
			mask(element, path, tags)
		}
	case map[string]any:
		value := data[path[0]]
		if len(path) > 1 {
			mask(value, path[1:], tags)
			return
		}
		data[path[0]] = wildcard
		for i, tag := range tags {
			if entity, id, _ := strings.Cut(string(tag), ":"); id == fmt.Sprint(value) || id == "" {
				tags[i] = dcb.Tag(entity + ":" + wildcard)
			}
		}
	}
}

// expectEvents compares what the last When stored with the given events.
func (r *harness) expectEvents(events []dcb.Payload) {
	r.t.Helper()
	r.then()
	r.noticeError()
	expected, err := encodeAll(events)
	r.must(err)
	stored := r.stored()
	want, got := r.ignored.lines(expected), r.ignored.lines(stored)
	for i, event := range expected {
		if !event.Time.IsZero() {
			want[i] += " at " + event.Time.UTC().Format(time.RFC3339Nano)
			if i < len(got) {
				got[i] += " at " + stored[i].Time.UTC().Format(time.RFC3339Nano)
			}
		}
	}
	var why string
	if r.last.result.Duplicate {
		why = "\nnote: the command's key was spent already, so it stored nothing"
	}
	r.expectLines("the stored events differ", want, got, why)
}

func (r *harness) expectEventsInAnyOrder(events []dcb.Payload) {
	r.t.Helper()
	r.then()
	r.noticeError()
	expected, err := encodeAll(events)
	r.must(err)
	want, got := r.ignored.lines(expected), r.ignored.lines(r.stored())
	slices.Sort(want)
	slices.Sort(got)
	r.expectLines("the stored events differ", want, got, "")
}

func (r *harness) expectLines(problem string, want, got []string, note string) {
	r.t.Helper()
	if !slices.Equal(want, got) {
		r.expect(false, "%s (-want +got):%s%s", problem, diff(want, got), note)
	}
}

// diff shows lines that only want has with "-", and that only got has with "+".
func diff(want, got []string) string {
	var lines, equal []string
	add := func(sign string, texts ...string) {
		if len(texts) > 0 && len(equal) > maxContext {
			equal = slices.Concat([]string{fmt.Sprintf("  ... %d equal", len(equal)-maxContext)}, equal[len(equal)-maxContext:])
		}
		for _, text := range texts {
			lines, equal = append(append(lines, equal...), sign+text), nil
		}
	}
	for _, line := range want {
		i := slices.Index(got, line)
		if i < 0 {
			add("- ", line)
			continue
		}
		add("+ ", got[:i]...)
		equal, got = append(equal, "  "+line), got[i+1:]
	}
	add("+ ", got...)
	lines = append(lines, equal[:min(len(equal), maxContext)]...)
	if len(lines) > maxDiffLines {
		lines = append(lines[:maxDiffLines], fmt.Sprintf("  ... and %d more", len(lines)-maxDiffLines))
	}
	return "\n" + strings.Join(lines, "\n")
}
