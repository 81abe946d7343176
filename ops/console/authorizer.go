package console

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

const minTokenBytes = 16

// An Authorizer decides on every request. An error refuses it with status 403,
// and its text is shown to the caller. Without one the caller may read
// everything, event payloads included.
type Authorizer func(r *http.Request) (Permit, error)

// A Permit is what an [Authorizer] grants beyond reading.
type Permit struct {
	// Who names the caller, and is stored with each instruction. Operating needs it.
	Who string
	// MayOperate allows instructions and the removal of cluster members.
	MayOperate bool
}

// ErrUnauthenticated refuses a request with status 401, also when wrapped. That
// makes a browser ask for a name and a password (HTTP Basic).
var ErrUnauthenticated = errors.New("not signed in")

// Loopback lets every program on this machine read and operate, and nobody
// else. A request must come from a loopback address, be addressed to localhost
// or such an address, and bear no header of a proxy. The check of the name keeps
// out web pages that point their own at this machine.
//
// The caller is named by the user name of HTTP Basic, or else "localhost".
func Loopback() Authorizer {
	return func(r *http.Request) (Permit, error) {
		peer, err := netip.ParseAddrPort(r.RemoteAddr)
		switch {
		case err != nil || !peer.Addr().IsLoopback():
			return Permit{}, errors.New("this console is open to its own machine only: use a tunnel, or serve it behind a token")
		case !isLoopbackName(r.Host):
			return Permit{}, errors.New("this console answers to a loopback name only: open it as localhost or 127.0.0.1")
		case isProxied(r.Header):
			return Permit{}, errors.New("this console is open to its own machine only, " +
				"and the request came through a proxy: serve it behind a token")
		}
		name, _, _ := r.BasicAuth()
		return Permit{Who: cmp.Or(name, "localhost"), MayOperate: true}, nil
	}
}

func isLoopbackName(hostport string) bool {
	host := (&url.URL{Host: hostport}).Hostname()
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

func isProxied(header http.Header) bool {
	for name := range header {
		if name == "Forwarded" || name == "Via" || name == "X-Real-Ip" || strings.HasPrefix(name, "X-Forwarded-") {
			return true
		}
	}
	return false
}

// Token lets whoever knows the secret read and operate. A script sends it as a
// bearer token; a browser asks for it as the password, and the name given with
// it, which is not checked, names the caller. Without a name that is "token".
//
// The secret must have at least 16 bytes beside any white space around it. It
// travels with every request, so serve the console over TLS.
func Token(secret string) (Authorizer, error) {
	secret = strings.TrimSpace(secret)
	if len(secret) < minTokenBytes {
		return nil, fmt.Errorf("console: the token has %d bytes and needs at least %d: make one with `openssl rand -hex 16`",
			len(secret), minTokenBytes)
	}
	// Digests have one length, so the comparison does not betray the secret's.
	want := sha256.Sum256([]byte(secret))
	return func(r *http.Request) (Permit, error) {
		name, offered, _ := r.BasicAuth()
		if scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
			offered = bearer
		}
		got := sha256.Sum256([]byte(strings.TrimSpace(offered)))
		if subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			return Permit{}, fmt.Errorf("%w: give your name and the console's token as the password, or send the token as a bearer token",
				ErrUnauthenticated)
		}
		return Permit{Who: cmp.Or(name, "token"), MayOperate: true}, nil
	}, nil
}
