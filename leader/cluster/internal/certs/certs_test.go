package certs

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestMissingCredentialsNameTheFix(t *testing.T) {
	dir := t.TempDir()
	_, err := Load(dir, "b")
	wantError(t, err, fs.ErrNotExist, "authority.pem", "duly cluster certs")
	must(t, Write(dir, "a"))
	_, err = Load(dir, "b")
	wantError(t, err, fs.ErrNotExist, "node-b.pem", "duly cluster certs --dir DIR b")
}

func TestWriteCertificatesAddsNodesAndReplacesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "certificates")
	read := func(name string) []byte {
		content, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		return content
	}
	must(t, Write(dir, "a"))
	authority, key := read("authority.pem"), read("node-a.key")
	must(t, Write(dir, "a", "authority", "Node_2.example", "10.0.0.1"))
	if !bytes.Equal(read("authority.pem"), authority) {
		t.Fatal("the authority was replaced")
	}
	if !bytes.Equal(read("node-a.key"), key) {
		t.Fatal("the first node's key was replaced")
	}
	for _, name := range []string{"authority.key", "node-a.key"} {
		info, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		if info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %s", name, info.Mode())
		}
	}
	wantError(t, Write(dir), nil, "at least one node")
	wantError(t, Write(dir, "../b"), nil, "cannot be a node's name")

	// A node's machine has no key of the authority, and may have other line ends.
	must(t, os.Remove(filepath.Join(dir, "authority.key")))
	must(t, os.WriteFile(filepath.Join(dir, "authority.pem"), bytes.ReplaceAll(authority, []byte("\n"), []byte("\r\n")), 0o600))
	_, err := Load(dir, "a")
	must(t, err)
	wantError(t, Write(dir, "b"), os.ErrNotExist, "authority.key")
	_, err = Load(dir, "b")
	wantError(t, err, os.ErrNotExist, "node-b.pem")
	must(t, os.WriteFile(filepath.Join(dir, "authority.pem"), []byte("not PEM"), 0o600))
	_, err = Load(dir, "a")
	wantError(t, err, nil, "holds no PEM certificate")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, kind error, parts ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got the error %v, want %v with %q", err, kind, parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Fatalf("the error %q does not say %q", err, part)
		}
	}
}
