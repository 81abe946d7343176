//go:build linux

// Host is one process of the torture run: the bank and the shop as one app.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"log"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/examples/banking/bank"
	"github.com/duly-go/duly/examples/shop/shop"
	"github.com/duly-go/duly/internal/testsupport/torture"
	"github.com/duly-go/duly/leader/cluster"
)

type host struct {
	name, db, api, peers, listen, world, plant string

	clockOffset atomic.Int64
	backend     backend
	bank        *bank.Bank
}

type backend interface {
	duly.Backend
	Close() error
}

func main() {
	log.SetFlags(log.Ltime | log.Lmicroseconds)
	h := &host{}
	flag.StringVar(&h.name, "name", "", "the instance's name")
	flag.StringVar(&h.db, "db", "", "the shared file, or the node's folder")
	flag.StringVar(&h.api, "api", "", "the address for clients")
	flag.StringVar(&h.peers, "peers", "", "the cluster's nodes, if there is one")
	flag.StringVar(&h.listen, "listen", "", "the address for peers")
	flag.StringVar(&h.world, "world", "", "the URL of the outside systems")
	flag.StringVar(&h.plant, "plant", "", "a bug to plant")
	flag.Parse()
	if err := h.run(); err != nil {
		log.Fatal(err)
	}
}

func (h *host) run() error {
	conditions := json.NewDecoder(os.Stdin)
	h.obey(conditions)
	go func() {
		for {
			h.obey(conditions)
		}
	}()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()

	// A start can fail on a full disk, and is then repeated as a supervisor would.
	err := h.start(ctx)
	for tries := 0; err != nil && ctx.Err() == nil && tries < 300; tries++ {
		log.Print("cannot start: ", err)
		time.Sleep(100 * time.Millisecond)
		err = h.start(ctx)
	}
	if err != nil {
		return err
	}
	log.Print("started")
	go func() { log.Fatal(http.ListenAndServe(h.api, h.routes())) }()
	<-ctx.Done()
	grace, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	return errors.Join(h.bank.Stop(grace), h.backend.Close())
}

func (h *host) obey(input *json.Decoder) {
	var c torture.Conditions
	var limit syscall.Rlimit
	if err := errors.Join(input.Decode(&c), syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit)); err != nil {
		log.Fatal("no more conditions: ", err)
	}
	h.clockOffset.Store(int64(c.ClockOffset))
	limit.Cur = limit.Max
	if c.DiskFull {
		limit.Cur = c.DiskRoom
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit); err != nil {
		log.Fatal(err)
	}
}

func (h *host) start(ctx context.Context) (err error) {
	h.backend, err = h.open(ctx)
	if err != nil {
		return err
	}
	world := outside{h}
	config := shop.Config(shop.Outside{Gateway: world, Mailer: world, Geocoder: world})
	config.Features = append(config.Features, configureReceipts)
	config.Instance = h.name
	config.Clock = func() time.Time { return time.Now().Add(time.Duration(h.clockOffset.Load())) }
	h.bank, err = bank.Build(witness{h.backend, h.plant}, bank.Config{Gateway: world, RetryDelay: 5 * time.Millisecond, App: config})
	if err == nil {
		err = h.bank.Start(ctx)
	}
	if err != nil {
		return errors.Join(err, h.backend.Close())
	}
	return nil
}

func (h *host) open(ctx context.Context) (backend, error) {
	if h.peers == "" {
		return sqlite.Open(ctx, h.db)
	}
	peers, err := cluster.ParsePeers(h.peers)
	if err != nil {
		return nil, err
	}
	return cluster.Open(ctx, cluster.Config{
		Node: h.name, Peers: peers, Dir: h.db, Listen: h.listen, Bootstrap: true, Logger: slog.Default(),
	})
}
