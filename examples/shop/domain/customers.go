package domain

type ofCustomer struct{}

// Stream puts the events that embed ofCustomer in their stream.
func (ofCustomer) Stream() string { return CustomerStream }

// CustomerRegistered begins a customer.
type CustomerRegistered struct {
	ofCustomer
	Address string `json:"address"`
}

// EventType implements dcb.Payload.
func (CustomerRegistered) EventType() string { return "CustomerRegistered" }

// CustomerMoved gives a customer another address.
type CustomerMoved struct {
	ofCustomer
	Address string `json:"address"`
}

// EventType implements dcb.Payload.
func (CustomerMoved) EventType() string { return "CustomerMoved" }

// AddressLocated puts one of a customer's addresses on the map.
type AddressLocated struct {
	ofCustomer
	Address   string  `json:"address"`
	Latitude  float64 `json:"latitude"`
	Longitude float64 `json:"longitude"`
}

// EventType implements dcb.Payload.
func (AddressLocated) EventType() string { return "AddressLocated" }

// AddressUnresolvable says that nobody is looking for an address any more.
type AddressUnresolvable struct {
	ofCustomer
	Address string `json:"address"`
	Reason  string `json:"reason"`
}

// EventType implements dcb.Payload.
func (AddressUnresolvable) EventType() string { return "AddressUnresolvable" }
