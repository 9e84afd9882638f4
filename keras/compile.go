package keras

type compiled struct{}
