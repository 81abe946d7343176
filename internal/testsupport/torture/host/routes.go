//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/banking/accounts"
	"github.com/duly-go/duly/examples/banking/cards"
	banking "github.com/duly-go/duly/examples/banking/domain"
	"github.com/duly-go/duly/examples/banking/transfers"
	shop "github.com/duly-go/duly/examples/shop/domain"
	"github.com/duly-go/duly/examples/shop/orders"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/internal/testsupport/torture"
	"github.com/duly-go/duly/leader/cluster"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/readmodel"
)

func (h *host) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /execute", route(h.execute))
	mux.Handle("POST /log", route(h.logAfter))
	mux.Handle("POST /view", route(h.view))
	mux.Handle("POST /instruct", route(func(ctx context.Context, instruction ops.Instruction) (struct{}, error) {
		return struct{}{}, h.bank.Instruct(ctx, instruction)
	}))
	mux.Handle("POST /statuses", route(func(ctx context.Context, _ struct{}) ([]ops.Status, error) { return h.bank.Statuses(ctx) }))
	if node, ok := h.backend.(*cluster.Node); ok {
		mux.Handle("POST /cluster", route(func(ctx context.Context, _ struct{}) (ops.Cluster, error) { return node.ClusterStatus(ctx) }))
	}
	return mux
}

func route[Q, A any](answer func(context.Context, Q) (A, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var question Q
		var body A
		err := json.NewDecoder(r.Body).Decode(&question)
		if err == nil {
			body, err = answer(r.Context(), question)
		}
		switch {
		case err == nil:
			_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
		case errors.Is(err, dcb.ErrOutcomeUnknown):
			http.Error(w, err.Error(), http.StatusGatewayTimeout)
		default:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
}

func (h *host) execute(ctx context.Context, r torture.Request) (reply torture.Reply, err error) {
	if r.AskHead {
		reply.Head, err = h.backend.Head(ctx)
		if err != nil {
			return reply, err
		}
	}
	result, err := h.bank.Execute(ctx, commandOf(r), dcb.WithKey(idempotency.NewKey("client", r.Key)), dcb.WithActor(r.Key))
	reply.Events, reply.Rejected = result.Events, errors.Is(err, dcb.ErrRejected)
	if reply.Rejected {
		return reply, nil
	}
	return reply, err
}

func commandOf(r torture.Request) dcb.Command {
	account := banking.AccountID(r.Subject)
	return map[string]dcb.Command{
		"open":     accounts.OpenAccount{Account: account},
		"deposit":  accounts.Deposit{Account: account, Cents: r.Cents},
		"freeze":   accounts.FreezeAccount{Account: account, Reason: "fraud"},
		"card":     cards.IssueCard{Account: account, Card: banking.CardID(r.Object)},
		"transfer": transfers.RequestTransfer{Account: account, Transfer: banking.TransferID(r.Object), To: r.Object, Cents: r.Cents},
		"order": orders.PlaceOrder{
			Order: shop.OrderID(r.Subject), Email: "to@example.com", Products: []shop.ProductID{"cup", "tea"}, Cents: r.Cents,
		},
		"reserve":  dcb.Raise(shop.StockReserved{Line: shop.Line{Order: shop.OrderID(r.Subject), Product: "tea"}}),
		"register": dcb.Raise(shop.CustomerRegistered{Address: r.Object}, shop.Customer.Tag(shop.CustomerID(r.Subject))),
	}[r.Kind]
}

func (h *host) logAfter(ctx context.Context, after dcb.Position) (records []dcb.Record, err error) {
	for record, err := range dcb.ReadAll(ctx, h.bank, dcb.ReadRequest{Query: dcb.All(), After: after}) {
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, nil
}

func (h *host) view(ctx context.Context, lists []string) (v torture.View, err error) {
	before, err := h.backend.Head(ctx)
	if err != nil {
		return v, err
	}
	err = errors.Join(
		latest(ctx, h.bank.Balances, &v.Balances),
		latest(ctx, h.bank.DeadLetters, &v.DeadLetters),
		latest(ctx, h.bank.Summary, &v.Summary),
	)
	if err != nil {
		return v, err
	}
	v.Rows = map[string]map[string]string{}
	for _, list := range lists {
		v.Rows[list], err = h.rows(ctx, list)
		if err != nil {
			return v, err
		}
	}
	v.Log, err = h.logAfter(ctx, 0)
	if err == nil && len(v.Log) > 0 && v.Log[len(v.Log)-1].Position != before {
		err = errors.New("the log has grown meanwhile")
	}
	return v, err
}

func latest[S any](ctx context.Context, model *readmodel.Publishing[S], into *json.RawMessage) error {
	state, err := model.Latest(ctx)
	if err == nil {
		*into, err = json.Marshal(state)
	}
	return err
}

func (h *host) rows(ctx context.Context, list string) (map[string]string, error) {
	rows := map[string]string{}
	for request := (ops.ItemsRequest{Processor: list, Limit: 500}); ; {
		page, err := h.bank.Items(ctx, request)
		for _, item := range page.Items {
			rows[item.ID] += item.Status // so that a row listed twice shows
		}
		request.Cursor = page.Next
		if err != nil || page.Next == "" {
			return rows, err
		}
	}
}
