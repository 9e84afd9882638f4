package vector

func accelerate(r routines) routines { return r }
