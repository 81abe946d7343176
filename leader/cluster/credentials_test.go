package cluster

import (
	"io/fs"
	"testing"
)

func TestMissingCredentialsNameTheFix(t *testing.T) {
	dir := t.TempDir()
	_, err := LoadCredentials(dir, "b")
	wantError(t, err, fs.ErrNotExist, "authority.pem", "duly cluster certs")
	if err := WriteCertificates(dir, "a"); err != nil {
		t.Fatal(err)
	}
	_, err = LoadCredentials(dir, "b")
	wantError(t, err, fs.ErrNotExist, "node-b.pem", "duly cluster certs --dir DIR b")
}
