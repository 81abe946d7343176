package main_test

import (
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const token = "0123456789abcdef0123456789abcdef"

// answers checks the status of a GET under a host name, "" for the server's own, and a bearer token.
func (s *server) answers(want int, path, host, bearer string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(bounded(s.t), http.MethodGet, s.url+path, nil)
	must(s.t, err)
	request.Host = host
	request.Header.Set("Authorization", "Bearer "+bearer)
	response, err := client.Do(request)
	must(s.t, err)
	defer response.Body.Close()
	if response.StatusCode != want {
		s.t.Errorf("%s as %q: got %s, want %d", path, host, response.Status, want)
	}
}

func TestTheConsoleIsOpenUnderALoopbackNameOnly(t *testing.T) {
	s := serve(t, "--db", filepath.Join(t.TempDir(), "bank.db"))
	s.answers(http.StatusOK, "/ops", "", "")
	s.answers(http.StatusOK, "/ops/api/v1/events", "localhost", "")
	s.answers(http.StatusForbidden, "/ops/api/v1/events", "bank.example", "")
	if _, status := s.call(bounded(t), "/ops/api/v1/status", "", ""); !strings.Contains(status, `"name":"ExecuteTransfer"`) {
		t.Errorf("the console shows %s", status)
	}
}

func TestATokenGuardsTheConsoleForEveryone(t *testing.T) {
	t.Setenv("DULY_TOKEN", token)
	s := serve(t, "--db", filepath.Join(t.TempDir(), "bank.db"))
	s.answers(http.StatusUnauthorized, "/ops/", "", "")
	s.answers(http.StatusUnauthorized, "/ops/api/v1/events", "bank.example", "wrong")
	s.answers(http.StatusOK, "/ops/api/v1/events", "bank.example", token)
	s.answers(http.StatusOK, "/ops/api/v1/health", "bank.example", "")
}

func TestAWeakTokenIsRefusedAtTheStart(t *testing.T) {
	for _, weak := range []string{"", "hunter2"} {
		t.Setenv("DULY_TOKEN", weak)
		startServing(t, "--db", filepath.Join(t.TempDir(), "bank.db")).failsWith("at least 16")
	}
}

func TestMetricsCountTheBanksWork(t *testing.T) {
	ctx, s := bounded(t), serve(t, "--db", filepath.Join(t.TempDir(), "bank.db"))
	s.accepts(parse(t, customer("A-1"))...)
	for _, sample := range []string{
		`duly_append_events_total\{duly_app="banking"\} [1-9]`,
		`duly_processor_handled_total\{.*"ExecuteTransfer".*\} 1\n`,
		`duly_store_wal_size_bytes\{.*\} [1-9]`,
	} {
		pattern := regexp.MustCompile(sample)
		until(ctx, t, sample, func() bool {
			_, page := s.call(ctx, "/metrics", "", "")
			return pattern.MatchString(page)
		})
	}
}
