package cluster

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
	if err := checkNodeName(node); err != nil {
		return nil, err
	}
	path := authorityFiles(dir).certificate()
	authority, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("load the certificate authority: %w: copy it from where `duly cluster certs` made the certificates", err)
	}
	credentials := &Credentials{Authority: x509.NewCertPool()}
	if !credentials.Authority.AppendCertsFromPEM(authority) {
		return nil, fmt.Errorf("%s holds no PEM certificate: copy it again from where the certificates were made", path)
	}
	if credentials.Certificate, err = nodeFiles(dir, node).load(); errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%w: run `duly cluster certs --dir DIR %s` where authority.key is kept, and copy the node's two files here", err, node)
	} else if err != nil {
		return nil, err
	}
	if err := credentials.check(node); err != nil {
		return nil, err
	}
	return credentials, nil
}

// check finds now what every peer would refuse later.
func (c *Credentials) check(node string) error {
	if c.Authority == nil || len(c.Certificate.Certificate) == 0 {
		return errors.New("Config.TLS needs both an Authority and a Certificate: get them from cluster.LoadCredentials")
	}
	var chain []*x509.Certificate
	intermediates := x509.NewCertPool()
	for _, encoded := range c.Certificate.Certificate {
		certificate, err := x509.ParseCertificate(encoded)
		if err != nil {
			return fmt.Errorf("read the certificate of node %s: %w", node, err)
		}
		chain = append(chain, certificate)
		intermediates.AddCert(certificate)
	}
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		_, err := chain[0].Verify(x509.VerifyOptions{
			DNSName: node, Roots: c.Authority, Intermediates: intermediates, KeyUsages: []x509.ExtKeyUsage{usage},
		})
		if err != nil {
			return fmt.Errorf("the certificate is no good for node %s (%w): have the cluster's authority issue one for that name", node, err)
		}
	}
	return nil
}

func (c *Credentials) server() *tls.Config {
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{c.Certificate},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    c.Authority,
	}
}

func (c *Credentials) client(peer string) *tls.Config {
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{c.Certificate},
		RootCAs:      c.Authority,
		ServerName:   peer,
	}
}

// pemFiles is the path of a certificate and its key, without the extension.
type pemFiles string

func authorityFiles(dir string) pemFiles  { return pemFiles(filepath.Join(dir, "authority")) }
func nodeFiles(dir, node string) pemFiles { return pemFiles(filepath.Join(dir, "node-"+node)) }

func (f pemFiles) certificate() string { return string(f) + ".pem" }
func (f pemFiles) key() string         { return string(f) + ".key" }

func (f pemFiles) load() (tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(f.certificate(), f.key())
	if err != nil {
		return pair, fmt.Errorf("load %s and its key: %w", f.certificate(), err)
	}
	return pair, nil
}
