// Package bank puts the features together into one app, and gives that app its
// HTTP routes.
package bank

import (
	"cmp"
	"slices"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/examples/banking/accounts"
	"github.com/duly-go/duly/examples/banking/cards"
	"github.com/duly-go/duly/examples/banking/transfers"
	"github.com/duly-go/duly/readmodel"
)

// foldsVersion goes up whenever a fold would give another state for the same events.
const foldsVersion = 1

// Config says how a bank pays.
type Config struct {
	Gateway transfers.Gateway
	// RetryDelay is the first wait after a decline or an outage. The default is 5s.
	RetryDelay time.Duration
	// Limits say how many calls the gateway gets. The default is one at a time.
	Limits transfers.Limits
	// SnapshotDir, if set, is a folder for snapshots, which make a start quick.
	SnapshotDir string
	// App is passed on to Duly, with the bank's features and adapters added.
	App duly.Config
}

// A Bank is one instance of the app, with its read models.
type Bank struct {
	*duly.App
	Balances    *readmodel.Publishing[accounts.Ledger]
	DeadLetters *readmodel.Publishing[transfers.DeadLetters]
	Summary     *readmodel.Publishing[Summary]
}

// Build wires a bank on a file or on a cluster: the code is the same.
func Build(backend duly.Backend, config Config) (*Bank, error) {
	b, app := wire(config)
	var err error
	b.App, err = duly.Build(backend, app)
	if err != nil {
		return nil, err
	}
	return b, nil
}

func wire(config Config) (*Bank, duly.Config) {
	b := &Bank{
		Balances:    accounts.NewBalances(),
		DeadLetters: transfers.NewDeadLetters(),
		Summary:     readmodel.NewPublishing("Summary", summaryFold),
	}
	var snapshots readmodel.Snapshots
	if config.SnapshotDir != "" {
		snapshots = readmodel.Snapshots{Dir: config.SnapshotDir, Version: foldsVersion}
	}
	b.Balances.Snapshots, b.DeadLetters.Snapshots, b.Summary.Snapshots = snapshots, snapshots, snapshots
	app := config.App
	app.Name = cmp.Or(app.Name, "banking")
	app.Streams = slices.Concat(app.Streams, []string{requestStream})
	app.Adapters = slices.Concat(app.Adapters, []duly.Adapter{duly.Bind(config.Gateway)})
	app.Features = slices.Concat(app.Features, []duly.Feature{
		accounts.Feature(b.Balances),
		transfers.Feature(b.DeadLetters, cmp.Or(config.RetryDelay, 5*time.Second), config.Limits, snapshots),
		cards.Configure,
		func(builder *duly.Builder) { builder.Add(b.Summary) },
	})
	return b, app
}
