package rpc

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"time"
)

func TestOversizedMessageIsRefusedUnread(t *testing.T) {
	const route Route[int, int] = "echo"
	s := NewServer(t.Context(), time.Minute, slog.New(slog.DiscardHandler), func() bool { return true }, func() {})
	Handle(s, route, func(_, _ string) error { return nil }, func(_ context.Context, _ string, n int) (int, error) { return n, nil })
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	go s.Serve(listener) //nolint:errcheck // it ends with Close
	defer s.Close()

	conn, err := net.Dial("tcp", listener.Addr().String())
	must(err)
	defer conn.Close()
	must(conn.SetDeadline(time.Now().Add(2 * time.Minute))) // only turns a hang into a failure
	fmt.Fprintf(conn, "POST %s%s HTTP/1.1\r\nHost: a\r\n%s: b\r\nContent-Length: %d\r\n\r\n",
		protocolPath, route, fromHeader, MaxMessageBytes+1)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(err)
	if want := "a message must state its size and stay within 34 MiB\n"; string(text) != want {
		t.Fatalf("the answer is %q, want %q", text, want)
	}
}
