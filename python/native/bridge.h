#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <type_traits>

#include <arrow/record_batch.h>
#include <nanobind/nanobind.h>

#include "ebro/error.h"
#include "ebro/stop_token.h"

// What crossing between Python and C++ takes: errors, the GIL, Ctrl-C and Arrow's capsules.
namespace ebro::python {

namespace nb = nanobind;
using Reader = std::shared_ptr<arrow::RecordBatchReader>;

/// Raises the `DeltaError` for a failure.
[[noreturn]] void Raise(const Status& failure);

/// Raises what interrupted a call. If `status` says that its commit is in doubt, so does a note.
[[noreturn]] void RethrowWithOutcome(const std::exception_ptr& raised, const Status& status);

template <typename T>
T Unwrap(Result<T> result) {
  if (!result.ok()) Raise(result.status());
  return std::move(*result);
}

/// The stable ABI lacks the plain question, but a thread without the GIL has no state.
inline bool HoldsGil() { return PyThreadState_GetDict() != nullptr; }

/// For work that may wait for a store, whose credentials or server may be waiting for the GIL.
template <typename Work>
auto WithoutGil(Work work) {
  std::optional<nb::gil_scoped_release> released;
  if (nb::is_alive() && HoldsGil()) released.emplace();
  return work();
}

/// The same object, whose last owner lets go of it without the GIL.
template <typename T>
std::shared_ptr<T> FreedWithoutGil(std::shared_ptr<T> object) {
  T* pointer = object.get();
  return {pointer,
          [object = std::move(object)](T*) mutable { WithoutGil([&] { object = nullptr; }); }};
}

/// Runs work without the GIL, and stops it if a signal handler raises, as Ctrl-C's does.
class Interruptible {
 public:
  /// Has an effect only during `Run`.
  StopToken token() const;

  template <typename Work>
  auto Run(Work work) const {
    state_->caller = std::this_thread::get_id();
    auto result = [&] {
      const nb::gil_scoped_release released;
      const StopScope scope(token());
      return work();
    }();
    state_->caller = std::thread::id();
    if (auto raised = std::exchange(state_->raised, nullptr))
      RethrowWithOutcome(raised, result.status());
    return Unwrap(std::move(result));
  }

  /// Calls Python from within `Run`. An exception ends the work, and `Run` raises it.
  template <typename Call>
  Result<std::invoke_result_t<Call>> CallBack(Call call) const {
    const nb::gil_scoped_acquire held;
    try {
      return call();
    } catch (...) {
      state_->raised = std::current_exception();
      return MakeError(ErrorCode::kCancelled, "cancelled");
    }
  }

 private:
  struct State {
    bool Poll();

    std::atomic<std::thread::id> caller;
    std::atomic<bool> stopped = false;
    std::chrono::steady_clock::time_point last_poll = std::chrono::steady_clock::now();
    std::exception_ptr raised;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

/// Consumes an object that has `__arrow_c_stream__`.
Reader ImportStream(nb::handle source);
std::shared_ptr<arrow::Schema> ImportSchema(nb::handle source);

nb::capsule ExportStream(Reader reader);

/// A reader over batches that are in memory.
Reader ReaderOf(arrow::RecordBatchVector batches, std::shared_ptr<arrow::Schema> schema);

/// Text for Python. Bytes that are not UTF-8, as in some paths, come back as they went in.
nb::str ToText(std::string_view text);

}  // namespace ebro::python
