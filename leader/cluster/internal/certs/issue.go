package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/duly-go/duly/internal/eventlog"
)

// Write issues the certificates that dir lacks: that of the authority, and one for each node.
func Write(dir string, nodes ...string) error {
	if len(nodes) == 0 {
		return eventlog.Mistake("name at least one node to write a certificate for")
	}
	for _, node := range nodes {
		if err := CheckNodeName(node); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	authority, err := authorityFiles(dir).loadOrIssue(authorityTemplate(), nil)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		if _, err := nodeFiles(dir, node).loadOrIssue(nodeTemplate(node, authority.Leaf), &authority); err != nil {
			return err
		}
		if _, err := Load(dir, node); err != nil {
			return err
		}
	}
	return nil
}

func authorityTemplate() *x509.Certificate {
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Duly cluster authority " + rand.Text()[:8]},
		NotBefore:             time.Now().AddDate(0, 0, -1), // the nodes' clocks may be behind
		NotAfter:              time.Now().AddDate(10, 0, 0),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
	}
}

func nodeTemplate(node string, authority *x509.Certificate) *x509.Certificate {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: node},
		NotBefore:   authority.NotBefore,
		NotAfter:    authority.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	if ip := net.ParseIP(node); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{node}
	}
	return template
}

// loadOrIssue never replaces a file. Without an issuer the certificate signs itself.
func (f pemFiles) loadOrIssue(template *x509.Certificate, issuer *tls.Certificate) (tls.Certificate, error) {
	if exists(f.certificate()) || exists(f.key()) {
		return f.load()
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return tls.Certificate{}, err
	}
	err = errors.Join(
		os.WriteFile(f.key(), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey}), 0o600),
		os.WriteFile(f.certificate(), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o644),
	)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("write a certificate: %w", err)
	}
	return f.load()
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
