//go:build linux

package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"

	"github.com/duly-go/duly/examples/banking/transfers"
	"github.com/duly-go/duly/examples/shop/domain"
	"github.com/duly-go/duly/examples/shop/geocoding"
	"github.com/duly-go/duly/examples/shop/payment"
	"github.com/duly-go/duly/internal/testsupport/torture"
)

// outside is the adapter for every port of the bank and the shop.
type outside struct{ *host }

func (o outside) Execute(ctx context.Context, to string, cents int64, key string) (string, error) {
	switch answer, err := o.call(ctx, torture.Call{System: torture.Transfers, Subject: to, Cents: cents, Key: key}); {
	case err != nil:
		return "", fmt.Errorf("%w: %w", transfers.ErrGatewayDown, err)
	case answer.Declined:
		return "", transfers.ErrDeclined
	case answer.Refused:
		return "", transfers.ErrRefused
	default:
		return answer.Reference, nil
	}
}

// Charge is not told the order, so no two orders have the same price.
func (o outside) Charge(ctx context.Context, cents int64, key string) (payment.Charge, error) {
	answer, err := o.call(ctx, torture.Call{System: torture.Charges, Subject: "o" + strconv.FormatInt(cents, 10), Cents: cents, Key: key})
	if answer.Refused {
		return payment.Charge{Declined: "refused"}, nil
	}
	return payment.Charge{Reference: answer.Reference}, err
}

func (o outside) SendTracking(ctx context.Context, _ string, order domain.OrderID, key string) error {
	_, err := o.call(ctx, torture.Call{System: torture.Mail, Subject: string(order), Key: key})
	return err
}

func (o outside) Locate(ctx context.Context, address string) (*geocoding.Point, error) {
	answer, err := o.call(ctx, torture.Call{System: torture.Geocoder, Subject: address, Key: address})
	if err != nil || answer.Refused {
		return nil, err
	}
	return &geocoding.Point{}, nil
}

func (o outside) call(ctx context.Context, call torture.Call) (answer torture.Answer, err error) {
	call.From = o.name
	if o.plant == "random-key" && call.System != torture.Geocoder {
		call.Key = rand.Text()
	}
	body, err := json.Marshal(call)
	if err != nil {
		return answer, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, o.world, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return answer, fmt.Errorf("%s answers %s", call.System, response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer, err
}
