// Package codec translates between Go structs, Keras's config.json and YAML run files.
//
// Both formats parse into a [Value], a tree that remembers positions. A [Decoder] fills structs from a
// tree and an [Encoder] does the reverse. Interface fields go through a registry: see [Register].
// [JSONSchema] describes what the decoder accepts; a decoding hook comes with a [SchemaHook] for that.
//
// # Structs
//
// Exported fields are arguments. The key is the field's name in snake_case. Embedded structs are
// flattened, and an outer field hides an inner one with the same key. Tags say the rest:
//
//	keras:"beta_1"      the key; "-" skips the field, and ",inline" flattens a struct
//	default:"0.001"     YAML for the value that the zero value stands for; "null" for Python's None
//	null:"linear"       YAML for what an explicit null decodes to
//	required:"true"     the key must be given
//	oneof:"valid same"  the allowed values
//	min, max            inclusive bounds, on each element of a slice
//	above, below        exclusive bounds, likewise
//	omit:"zero"         the key is left out when the field is zero
//	list:"true"         a one-element []int is written as a list, not as a bare number
//	unknown:"true"      null in a list is -1, both ways; implies list
//
// Decoding never writes defaults into a struct; [Filled] and the encoder supply them. An explicit zero
// is refused where it would stand for another value, and so is a null that has no meaning. An empty
// string with no default is written as null.
//
// A zero is exempt from oneof and the bounds if it stands for a default, is omitted, or is an empty
// string. A required field must not be zero, unless it is a number whose bounds admit zero.
//
// A blank field lists the arguments that Keras has and the struct lacks:
//
//	_ struct{} `fixed:"lora_rank=null data_format=channels_last|null" ignored:"implementation"`
//
// A fixed key is accepted only with one of the values given. An ignored key is accepted with any value,
// so it must be one that cannot change results. Neither is encoded.
package codec
