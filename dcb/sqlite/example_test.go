package sqlite_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
)

func ExampleOpen() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "theatre")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(folder) }()

	backend, err := sqlite.Open(ctx, filepath.Join(folder, "theatre.db"))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = backend.Close() }()

	seat := []dcb.Tag{"seat:12A"}
	booking := dcb.AppendRequest{
		Events:    []dcb.Record{{Envelope: dcb.Envelope{Type: "SeatBooked", Tags: seat}, Data: []byte(`{"row":12}`)}},
		Condition: &dcb.Condition{Query: dcb.Query{{Tags: seat}}},
	}
	for range 2 {
		_, err := backend.Append(ctx, booking)
		fmt.Println("taken:", errors.Is(err, dcb.ErrConflict))
	}
	for record, err := range dcb.ReadAll(ctx, backend, dcb.ReadRequest{Query: dcb.Query{{Tags: seat}}}) {
		fmt.Println(record.Position, record.Type, record.Tags, string(record.Data), err)
	}
	// Output:
	// taken: false
	// taken: true
	// 1 SeatBooked [seat:12A] {"row":12} <nil>
}
