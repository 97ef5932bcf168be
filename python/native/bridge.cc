#include "bridge.h"

#include <arrow/c/bridge.h>
#include <arrow/c/helpers.h>

namespace ebro::python {
namespace {

constexpr const char* kStreamCapsule = "arrow_array_stream";

template <typename T>
T* GetCapsulePointer(const nb::object& capsule, const char* name) {
  void* content = PyCapsule_GetPointer(capsule.ptr(), name);
  if (content == nullptr) throw nb::python_error();
  return static_cast<T*>(content);
}

/// Some consumers of a stream hold the GIL while they wait for it.
class ExportedReader final : public arrow::RecordBatchReader {
 public:
  explicit ExportedReader(Reader reader) : reader_(std::move(reader)) {}

  std::shared_ptr<arrow::Schema> schema() const override { return reader_->schema(); }

  Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    return WithoutGil([&] { return reader_->ReadNext(batch); });
  }

 private:
  Reader reader_;
};

}  // namespace

nb::str ToText(std::string_view text) {
  PyObject* decoded =
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "surrogateescape");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

void Raise(const Status& failure) {
  const nb::object error =
      nb::module_::import_("ebro.errors")
          .attr("error_for")(ToText(NameOf(CodeOf(failure))), ToText(failure.message()));
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

void RethrowWithOutcome(const std::exception_ptr& raised, const Status& status) {
  try {
    std::rethrow_exception(raised);
  } catch (const nb::python_error& error) {
    if (!status.ok() && CodeOf(status) == ErrorCode::kOutcomeUnknown)
      error.value().attr("add_note")(ToText(status.message()));
    throw;
  }
}

bool Interruptible::State::Poll() {
  // Handlers run only on the calling thread, and taking the GIL may have to wait for others.
  constexpr auto kInterval = std::chrono::milliseconds(50);
  if (stopped || std::this_thread::get_id() != caller.load()) return stopped;
  if (std::chrono::steady_clock::now() - last_poll < kInterval) return false;
  const nb::gil_scoped_acquire held;
  if (PyErr_CheckSignals() != 0) {
    raised = std::make_exception_ptr(nb::python_error());
    stopped = true;
  }
  last_poll = std::chrono::steady_clock::now();
  return stopped;
}

StopToken Interruptible::token() const {
  return StopToken([state = state_] { return state->Poll(); });
}

Reader ImportStream(nb::handle source) {
  const nb::object capsule = source.attr("__arrow_c_stream__")();
  return Unwrap(
      arrow::ImportRecordBatchReader(GetCapsulePointer<ArrowArrayStream>(capsule, kStreamCapsule)));
}

std::shared_ptr<arrow::Schema> ImportSchema(nb::handle source) {
  const nb::object capsule = source.attr("__arrow_c_schema__")();
  return Unwrap(arrow::ImportSchema(GetCapsulePointer<ArrowSchema>(capsule, "arrow_schema")));
}

nb::capsule ExportStream(Reader reader) {
  auto stream = std::make_unique<ArrowArrayStream>();
  if (const Status status = arrow::ExportRecordBatchReader(
          std::make_shared<ExportedReader>(std::move(reader)), stream.get());
      !status.ok())
    Raise(status);
  return {stream.release(), kStreamCapsule, [](void* content) noexcept {
            const std::unique_ptr<ArrowArrayStream> owned(static_cast<ArrowArrayStream*>(content));
            ArrowArrayStreamRelease(owned.get());
          }};
}

Reader ReaderOf(arrow::RecordBatchVector batches, std::shared_ptr<arrow::Schema> schema) {
  return Unwrap(arrow::RecordBatchReader::Make(std::move(batches), std::move(schema)));
}

}  // namespace ebro::python
