package tfproto

// The fields of FunctionDefLibrary, FunctionDef, its OpDef, and that one's ArgDef.
const (
	libraryFunction = 1

	functionSignature = 1
	functionNode      = 3
	functionReturn    = 4

	functionName       = 1
	functionInput      = 2
	functionOutput     = 3
	functionIsStateful = 17

	argumentName = 1
	argumentType = 3
)

// Function is a FunctionDef. Its nodes refer to a result as node:output:index, and to an input by its name.
type Function struct {
	Name            string
	Inputs, Outputs []Argument
	Nodes           []Node
}

// Argument is an input or an output of a function.
type Argument struct {
	Name string
	Type DataType
	// Source is the result that an output returns.
	Source string
}

func library(functions []Function) (m Message) {
	for _, f := range functions {
		m = m.Bytes(libraryFunction, f.message())
	}
	return m
}

func (f Function) message() Message {
	// Any function may read a table or make an assertion.
	signature := Message{}.Text(functionName, f.Name).Int(functionIsStateful, 1)
	var body Message
	for _, in := range f.Inputs {
		signature = signature.Bytes(functionInput, in.message())
	}
	for _, out := range f.Outputs {
		signature = signature.Bytes(functionOutput, out.message())
		body = body.Entry(functionReturn, out.Name, []byte(out.Source))
	}
	for _, n := range f.Nodes {
		body = body.Bytes(functionNode, n.message())
	}
	return body.Bytes(functionSignature, signature)
}

func (a Argument) message() Message {
	return Message{}.Text(argumentName, a.Name).Int(argumentType, int64(a.Type))
}
