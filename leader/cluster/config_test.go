package cluster

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestParsePeers(t *testing.T) {
	peers, err := ParsePeers("a=localhost:1, node_B.1 = [::1]:65535\r\n")
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "the peers", peers, map[string]string{"a": "localhost:1", "node_B.1": "[::1]:65535"})
	for list, says := range map[string]string{
		"":                             "is not NAME=HOST:PORT",
		"localhost:1,localhost:2":      `"localhost:1" is not NAME=HOST:PORT`,
		"a=localhost:1 b=localhost:2":  "of peer a is not HOST:PORT",
		"a=localhost:1,a=localhost:2":  "listed twice",
		"a=localhost:1,b=localhost:1":  "both have the address",
		"a=http://localhost:1":         "is not HOST:PORT",
		"a=localhost:0":                "a port from 1 to 65535",
		"a=localhost:65536":            "a port from 1 to 65535",
		"a=:1":                         "is not HOST:PORT",
		"=localhost:1,a/b=localhost:2": "cannot be a node's name",
	} {
		_, err := ParsePeers(list)
		wantError(t, err, nil, says)
	}
}

func TestWriteCertificatesAddsNodesAndReplacesNothing(t *testing.T) {
	f := newFleet(t)
	dir := filepath.Join(f.root, "certificates")
	read := func(name string) []byte {
		content, err := os.ReadFile(filepath.Join(dir, name))
		f.must(err)
		return content
	}
	f.must(WriteCertificates(dir, "a"))
	authority, key := read("authority.pem"), read("node-a.key")
	f.must(WriteCertificates(dir, "a", "authority", "Node_2.example", "10.0.0.1"))
	wantEqual(t, "the authority", read("authority.pem"), authority)
	wantEqual(t, "the first node's key", read("node-a.key"), key)
	for _, name := range []string{"authority.key", "node-a.key"} {
		info, err := os.Stat(filepath.Join(dir, name))
		if f.must(err); info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %s", name, info.Mode())
		}
	}
	wantError(t, WriteCertificates(dir), nil, "at least one node")
	wantError(t, WriteCertificates(dir, "../b"), nil, "cannot be a node's name")

	// A node's machine has no key of the authority, and may have other line ends.
	f.must(os.Remove(filepath.Join(dir, "authority.key")))
	f.must(os.WriteFile(filepath.Join(dir, "authority.pem"), bytes.ReplaceAll(authority, []byte("\n"), []byte("\r\n")), 0o600))
	_, err := LoadCredentials(dir, "a")
	f.must(err)
	wantError(t, WriteCertificates(dir, "b"), os.ErrNotExist, "authority.key")
	_, err = LoadCredentials(dir, "b")
	wantError(t, err, os.ErrNotExist, "node-b.pem")
	f.must(os.WriteFile(filepath.Join(dir, "authority.pem"), []byte("not PEM"), 0o600))
	_, err = LoadCredentials(dir, "a")
	wantError(t, err, nil, "holds no PEM certificate")
}
