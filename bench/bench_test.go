package main

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func tiny(t *testing.T, names ...string) options {
	return options{
		sizes: sizes{
			history: 10 * blockEvents, items: 50, slowItems: 20, samples: 3, rounds: 1, slowRounds: 1,
			burst: 20 * time.Millisecond, soak: 100 * time.Millisecond,
		},
		names: names, dir: t.TempDir(),
	}
}

func mustRun(t *testing.T, o options) (stdout, stderr string) {
	t.Helper()
	var out, progress bytes.Buffer
	if err := run(t.Context(), o, &out, &progress); err != nil {
		t.Fatalf("%v\n%s", err, &progress)
	}
	return out.String(), progress.String()
}

func TestEveryBenchmarkRuns(t *testing.T) {
	all := slices.Concat(standard(), extras())
	o := tiny(t, names(all)...)
	o.json = true
	stdout, stderr := mustRun(t, o)
	lines := json.NewDecoder(strings.NewReader(stdout))
	lines.DisallowUnknownFields()
	for _, b := range all {
		if b.study != nil {
			if !strings.Contains(stderr, "\n\n"+b.name+" ") {
				t.Errorf("%s printed no table:\n%s", b.name, stderr)
			}
			continue
		}
		var r result
		if err := lines.Decode(&r); err != nil || r.Name != b.name || r.Duly <= 0 || r.Reference <= 0 {
			t.Fatalf("%s: got %+v, %v", b.name, r, err)
		}
		if ahead := (r.Duly > r.Reference) == (b.unit == perSecond); r.Duly != r.Reference && ahead != (r.Ratio > 1) {
			t.Errorf("the ratio is upside down: %+v", r)
		}
	}
	if lines.More() {
		t.Errorf("stdout holds more than the ratios:\n%s", stdout)
	}
	if left, err := os.ReadDir(o.dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestKeptStoresAreReusedAndAProfileIsWritten(t *testing.T) {
	o := tiny(t, "policy")
	o.keep, o.cpu = true, filepath.Join(o.dir, "cpu.prof")
	for _, fills := range []bool{true, false} {
		if _, stderr := mustRun(t, o); strings.Contains(stderr, "filling") != fills {
			t.Errorf("want filling %t:\n%s", fills, stderr)
		}
	}
	if _, err := os.Stat(o.cpu); err != nil {
		t.Error(err)
	}
}

func TestSavedResultsAreJudgedAndDrawn(t *testing.T) {
	o := tiny(t)
	o.from, o.chart = filepath.Join(o.dir, "saved.json"), filepath.Join(o.dir, "chart.svg")
	saved := `{"name":"drain","duly":19990,"reference":10000,"ratio":1.999}
{"name":"wake","duly":1,"reference":3,"ratio":3}`
	if err := os.WriteFile(o.from, []byte(saved), 0o600); err != nil {
		t.Fatal(err)
	}
	stdout, _ := mustRun(t, o)
	want := "drain 19,990/s 10,000/s River, tuned 1.99 ≥ 2 MISSED wake 1 ms 3 ms River, tuned 3.00 ≥ 3 met"
	if !strings.HasSuffix(strings.Join(strings.Fields(stdout), " "), want) {
		t.Errorf("got %s\nwant %s", stdout, want)
	}
	svg, err := os.ReadFile(o.chart)
	if err != nil {
		t.Fatal(err)
	}
	var chart struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal(svg, &chart); err != nil || !slices.Contains(chart.Texts, "1.99×") {
		t.Errorf("got %q, %v", chart.Texts, err)
	}
}

func TestTheSoakTellsALeakFromAWarmUp(t *testing.T) {
	for want, reading := range map[string]func(int) int{
		verdict(true):  func(i int) int { return min(i, 10) },
		verdict(false): func(i int) int { return 100 + i },
	} {
		g := gauge{text: number}
		for i := range soakSamples {
			g.readings = append(g.readings, float64(reading(i)))
		}
		if row := g.judge(); row[len(row)-1] != want {
			t.Errorf("got %q, want %s", row, want)
		}
	}
}

func TestTheBusiestSecondMayBeginAnywhere(t *testing.T) {
	var moments []time.Time
	for _, milli := range []int64{0, 700, 900, 1100, 1699, 1700, 3000} {
		moments = append(moments, time.UnixMilli(milli))
	}
	if got := busiestSecond(moments); got != 4 {
		t.Errorf("got %d, want the 4 from 700 ms on", got)
	}
}
