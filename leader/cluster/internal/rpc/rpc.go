// Package rpc is the connection layer of a cluster. Nodes talk HTTP on one port,
// with or without mutual TLS: a POST to a route, MessagePack both ways. Fields go
// by name, so a newer build may add some.
package rpc

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/go-msgpack/v2/codec"
)

const protocolPath = "/duly/1/"

// MaxMessageBytes limits every request, and every answer that is not streamed.
const MaxMessageBytes = 34 << 20

// Every request says whose it is and whom it is for. Raft itself would let a
// wiped node answer for the member that it used to be.
const (
	clusterHeader = "Duly-Cluster"
	fromHeader    = "Duly-From"
	toHeader      = "Duly-To"
)

// A Route is a request of type Q that is answered with an A.
type Route[Q, A any] string

type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// Refusal marks err as that of a request that certainly had no effect.
func Refusal(err error) error { return refusal{err} }

// Refuse formats a [Refusal].
func Refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// IsRefusal reports whether a request certainly had no effect. After any other error, nobody knows.
func IsRefusal(err error) bool {
	_, refused := errors.AsType[refusal](err)
	return refused
}

// msgpack caches what it learns about types.
var msgpack = func() *codec.MsgpackHandle {
	handle := &codec.MsgpackHandle{WriteExt: true}
	handle.MaxInitLen = 4 << 20 // it copies a longer value anew for each such step
	return handle
}()

func pack[T any](message T) []byte {
	var packed []byte
	codec.NewEncoderBytes(&packed, msgpack).MustEncode(message)
	return packed
}

func unpack[T any](packed []byte) (T, error) {
	var message T
	err := codec.NewDecoderBytes(packed, msgpack).Decode(&message)
	return message, err
}

// NameOf returns the name in a node's id, which is "<name>/<random>".
func NameOf(id string) string {
	name, _, _ := strings.Cut(id, "/")
	return name
}
