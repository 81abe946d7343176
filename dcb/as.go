package dcb

// As returns the first store in a chain of wrappers that is a T, as [errors.As]
// does for errors. It finds what a backend can do beyond the contract: package
// ops names those interfaces.
//
// A store that wraps another keeps them in reach with this method, whose result
// must be of exactly this type:
//
//	Unwrap() dcb.Store
//
// The outermost match wins, so a wrapper can also answer in its backend's place.
func As[T any](store Store) (T, bool) {
	for {
		if found, ok := store.(T); ok {
			return found, true
		}
		wrapper, ok := store.(interface{ Unwrap() Store })
		if !ok {
			var none T
			return none, false
		}
		store = wrapper.Unwrap()
	}
}
