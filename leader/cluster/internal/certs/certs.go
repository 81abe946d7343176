// Package certs issues, loads and checks the certificates by which the nodes of a
// cluster prove their names to each other.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/duly-go/duly/internal/eventlog"
)

// Credentials are cluster.Credentials, which documents the fields.
type Credentials struct {
	Authority   *x509.CertPool
	Certificate tls.Certificate
}

var nodeName = regexp.MustCompile(`^[A-Za-z0-9]+([._-][A-Za-z0-9]+)*$`)

// CheckNodeName accepts the names that are safe in a certificate and in a file name.
func CheckNodeName(name string) error {
	if len(name) > 63 || !nodeName.MatchString(name) {
		return eventlog.Mistake("%.80q cannot be a node's name: "+
			"use 1 to 63 letters and digits, with single dots, hyphens or underscores between them", name)
	}
	return nil
}

// Load reads a node's credentials from the files that [Write] made, and checks them.
func Load(dir, node string) (*Credentials, error) {
	if err := CheckNodeName(node); err != nil {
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
		return nil, fmt.Errorf("%w: run `duly cluster certs --dir DIR %s` where authority.key is kept, "+
			"and copy the node's two files here", err, node)
	} else if err != nil {
		return nil, err
	}
	if err := credentials.Check(node); err != nil {
		return nil, err
	}
	return credentials, nil
}

// Check finds now what every peer would refuse later.
func (c *Credentials) Check(node string) error {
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
			return fmt.Errorf("the certificate is no good for node %s (%w): "+
				"have the cluster's authority issue one for that name", node, err)
		}
	}
	return nil
}

// ServerConfig admits only callers with a certificate from the authority.
func (c *Credentials) ServerConfig() *tls.Config {
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{c.Certificate},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    c.Authority,
	}
}

// ClientConfig accepts only the certificate of the named peer.
func (c *Credentials) ClientConfig(peer string) *tls.Config {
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
