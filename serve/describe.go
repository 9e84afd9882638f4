package serve

import (
	"encoding/json"
	"net/http"

	"github.com/argali-ml/argali/keras"
)

const methodName = "tensorflow/serving/predict"

var dtypeNames = map[keras.DType]string{
	keras.Float32: "DT_FLOAT", keras.Int32: "DT_INT32", keras.Int64: "DT_INT64",
	keras.Uint8: "DT_UINT8", keras.Bool: "DT_BOOL", keras.String: "DT_STRING",
}

// These are TensorFlow Serving's messages as protocol buffers write them in JSON, with 64-bit integers in quotes.
type (
	versionStatus struct {
		Version int64  `json:"version,string"`
		State   string `json:"state"`
		Status  struct {
			Code    string `json:"error_code"`
			Message string `json:"error_message"`
		} `json:"status"`
	}
	modelMetadata struct {
		Spec struct {
			Name      string `json:"name"`
			Signature string `json:"signature_name"`
			Version   int64  `json:"version,string"`
		} `json:"model_spec"`
		Metadata struct {
			Signatures struct {
				ByName map[string]signature `json:"signature_def"`
			} `json:"signature_def"`
		} `json:"metadata"`
	}
	signature struct {
		Inputs  map[string]tensorInfo `json:"inputs"`
		Outputs map[string]tensorInfo `json:"outputs"`
		Method  string                `json:"method_name"`
	}
	tensorInfo struct {
		DType string `json:"dtype"`
		Shape struct {
			Dimensions  []dimension `json:"dim"`
			UnknownRank bool        `json:"unknown_rank"`
		} `json:"tensor_shape"`
		Name string `json:"name"`
	}
	dimension struct {
		Size int    `json:"size,string"`
		Name string `json:"name"`
	}
)

func (h *Handler) writeStatus(w http.ResponseWriter, model *version) error {
	status := versionStatus{Version: model.number, State: "AVAILABLE"}
	if status.Status.Code = "OK"; h.stale.Load() {
		status.Status.Message = "a newer model could not be loaded; the server's log has the reason"
	}
	return writeJSON(w, map[string][]versionStatus{"model_version_status": {status}})
}

func (h *Handler) writeMetadata(w http.ResponseWriter, model *version) error {
	var m modelMetadata
	m.Spec.Name, m.Spec.Version = h.options.Name, model.number
	m.Metadata.Signatures.ByName = map[string]signature{signatureName: {describe(model.inputs), describe(model.outputs), methodName}}
	return writeJSON(w, m)
}

func describe(ports []keras.Port) map[string]tensorInfo {
	infos := map[string]tensorInfo{}
	for _, port := range ports {
		info := tensorInfo{DType: dtypeNames[port.DType], Name: port.Name + ":0"}
		info.Shape.Dimensions = make([]dimension, len(port.Shape))
		for axis, size := range port.Shape {
			info.Shape.Dimensions[axis].Size = size
		}
		infos[port.Name] = info
	}
	return infos
}

func writeJSON[T any](w http.ResponseWriter, message T) error {
	text, err := json.MarshalIndent(message, "", " ")
	if err == nil {
		_, _ = w.Write(append(text, '\n')) // fails only if the client has gone
	}
	return err
}
