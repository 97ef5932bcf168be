#include "appender.h"

#include <nanobind/stl/shared_ptr.h>

#include "ebro/appender.h"

namespace ebro::python {
namespace {

std::shared_ptr<Appender> StartAppender(const DeltaTable& table, int64_t delay_micros,
                                        int64_t most_bytes) {
  return FreedWithoutGil(std::make_shared<Appender>(
      table, AppenderOptions{std::chrono::microseconds(delay_micros), most_bytes}));
}

Appender::Future Append(Appender& appender, nb::handle data) {
  const Interruptible call;
  return call.Run([&, rows = ImportStream(data)] { return appender.Append(*rows, call.token()); });
}

template <auto kWait>
void Wait(Appender& appender) {
  const Interruptible call;
  call.Run([&]() -> Result<bool> {
    ARROW_RETURN_NOT_OK((appender.*kWait)(call.token()));
    return true;
  });
}

}  // namespace

void DefineAppender(nb::module_& module) {
  nb::class_<Appender::Future>(module, "Pending")
      .def("wait",
           [](const Appender::Future& future) {
             return Interruptible().Run([&] { return future.get(); });
           })
      .def(
          "is_done",
          [](const Appender::Future& future, double seconds) {
            return future.wait_for(std::chrono::duration<double>(seconds)) ==
                   std::future_status::ready;
          },
          nb::call_guard<nb::gil_scoped_release>());
  nb::class_<Appender>(module, "Appender")
      .def_static("start", StartAppender)
      .def("append", Append)
      .def("flush", Wait<&Appender::Flush>)
      .def("close", Wait<&Appender::Close>);
}

}  // namespace ebro::python
