package keras

type runtime struct{}
