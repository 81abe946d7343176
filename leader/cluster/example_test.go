package cluster_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/leader/cluster"
	"github.com/duly-go/duly/readmodel"
)

type Deposited struct{ Cents int64 }

func (Deposited) EventType() string { return "Deposited" }

var balanceFold = dcb.NewFold(dcb.On(func(cents *int64, e dcb.Event[Deposited]) { *cents += e.Data.Cents }))

type bank struct {
	*duly.App
	balance *readmodel.Publishing[int64]
}

// startBank is the same for one machine and for a cluster.
func startBank(ctx context.Context, backend duly.Backend) bank {
	balance := readmodel.NewPublishing("Balance", balanceFold)
	app := must(duly.Build(backend, duly.Config{Name: "bank", Features: []duly.Feature{func(b *duly.Builder) { b.Add(balance) }}}))
	check(app.Start(ctx))
	return bank{app, balance}
}

// Three nodes, here in one process, carry on when one of them stops.
func Example() {
	ctx := context.Background()
	root := must(os.MkdirTemp("", "cluster"))
	defer os.RemoveAll(root)
	peers := freeAddresses("a", "b", "c")
	certificates := filepath.Join(root, "certificates")
	check(cluster.WriteCertificates(certificates, "a", "b", "c"))

	nodes, banks := map[string]*cluster.Node{}, map[string]bank{}
	for name := range peers {
		credentials, err := cluster.LoadCredentials(certificates, name)
		check(err)
		node, err := cluster.Open(ctx, cluster.Config{
			Node:      name,
			Peers:     peers, // from cluster.ParsePeers
			Dir:       filepath.Join(root, name),
			Bootstrap: true,
			TLS:       credentials,
			Logger:    logger,
		})
		check(err)
		defer node.Close()
		nodes[name] = node
	}
	for name, node := range nodes {
		banks[name] = startBank(ctx, node)
		defer func() { check(banks[name].Stop(ctx)) }()
	}

	must(banks["a"].Execute(ctx, dcb.Raise(Deposited{Cents: 500})))
	check(banks["a"].Stop(ctx))
	check(nodes["a"].Close())
	must(banks["b"].Execute(ctx, dcb.Raise(Deposited{Cents: 25})))
	fmt.Println("balance on c:", must(banks["c"].balance.Latest(ctx)))
	for _, member := range must(nodes["c"].ClusterStatus(ctx)).Members {
		fmt.Println(member.Name, "votes:", member.Voter)
	}
	// Output:
	// balance on c: 525
	// a votes: true
	// b votes: true
	// c votes: true
}

func ExampleImport() {
	ctx := context.Background()
	root := must(os.MkdirTemp("", "cluster"))
	defer os.RemoveAll(root)
	file := filepath.Join(root, "bank.db")
	single := must(sqlite.Open(ctx, file))
	before := startBank(ctx, single)
	must(before.Execute(ctx, dcb.Raise(Deposited{Cents: 500})))
	check(before.Stop(ctx))
	check(single.Close())

	config := cluster.Config{Node: "a", Peers: freeAddresses("a"), Dir: filepath.Join(root, "a"), Logger: logger}
	check(cluster.Import(ctx, config, file))
	node := must(cluster.Open(ctx, config))
	defer node.Close()

	after := startBank(ctx, node)
	fmt.Println(must(after.balance.Latest(ctx)))
	check(after.Stop(ctx))
	// Output: 500
}

func ExampleRecover() {
	ctx := context.Background()
	root := must(os.MkdirTemp("", "cluster"))
	defer os.RemoveAll(root)
	peers := freeAddresses("a", "b")
	config := cluster.Config{Node: "a", Peers: peers, Dir: filepath.Join(root, "a"), Bootstrap: true, Logger: logger}
	survivor := must(cluster.Open(ctx, config))
	lost := must(cluster.Open(ctx, cluster.Config{Node: "b", Peers: peers, Dir: filepath.Join(root, "b"), Logger: logger}))
	must(survivor.Append(ctx, dcb.AppendRequest{Events: []dcb.Record{{Envelope: dcb.Envelope{Type: "Noted"}, Data: []byte("{}")}}}))
	check(lost.Close())
	check(survivor.Close())

	config.Peers = map[string]string{"a": peers["a"]}
	check(cluster.Recover(ctx, config))
	node := must(cluster.Open(ctx, config))
	defer node.Close()
	fmt.Println("head:", must(node.Head(ctx)), "members:", len(must(node.ClusterStatus(ctx)).Members))
	// Output: head: 1 members: 1
}

func ExampleParsePeers() {
	fmt.Println(cluster.ParsePeers("a=db1.example:7000,b=db2.example:7000"))
	// Output: map[a:db1.example:7000 b:db2.example:7000] <nil>
}

var logger = slog.New(slog.DiscardHandler)

func freeAddresses(names ...string) map[string]string {
	addresses := map[string]string{}
	for _, name := range names {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		defer listener.Close()
		addresses[name] = listener.Addr().String()
	}
	return addresses
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
