package cluster

import (
	"crypto/tls"
	"crypto/x509"

	"github.com/duly-go/duly/leader/cluster/internal/certs"
)

// Credentials prove a node's name to its peers, and check theirs.
type Credentials struct {
	// Authority holds the certificates that sign the nodes' own. Whoever has a
	// certificate from it can join, so it should sign nothing else.
	Authority *x509.CertPool
	// Certificate has the node's name as a subject alternative name, and is valid
	// for both server and client authentication.
	Certificate tls.Certificate
}

// LoadCredentials reads a node's credentials from the files in dir that
// [WriteCertificates] made: authority.pem, node-NAME.pem and node-NAME.key.
func LoadCredentials(dir, node string) (*Credentials, error) {
	loaded, err := certs.Load(dir, node)
	return (*Credentials)(loaded), err
}

// WriteCertificates issues a certificate to each of the named nodes, as the
// files node-NAME.pem and node-NAME.key in dir. They are signed by the
// authority in authority.pem and authority.key, which is made if dir has none,
// and expire with it after ten years. A node that has its files keeps them.
//
// A node needs its own two files and authority.pem. Keep authority.key elsewhere.
func WriteCertificates(dir string, nodes ...string) error { return certs.Write(dir, nodes...) }
