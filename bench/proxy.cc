// Stands between clients and a server on loopback, as a network would: it holds back each request,
// and can limit the rate of uploads. It adds one byte to a file for each request.

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <mutex>
#include <thread>

#include <CLI/CLI.hpp>

namespace {

using Clock = std::chrono::steady_clock;

struct Link {
  uint16_t port = 0;
  uint16_t server_port = 0;
  int delay_ms = 0;
  double upload_bytes_per_second = 0;
  int counter = -1;

  std::mutex mutex;
  Clock::time_point busy_until;
};

sockaddr_in Loopback(uint16_t port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}}; }

/// Moves what has arrived, through a pipe, so that the benchmark's cores are not spent on copying.
ssize_t Move(int from, int to, const std::array<int, 2>& pipe) {
  const ssize_t size = splice(from, nullptr, pipe[1], nullptr, 1 << 20, 0);
  for (ssize_t left = size; left > 0;) {
    const ssize_t moved = splice(pipe[0], nullptr, to, nullptr, left, 0);
    if (moved <= 0) return -1;
    left -= moved;
  }
  return size;
}

void Throttle(Link& link, ssize_t bytes) {
  std::unique_lock lock(link.mutex);
  const std::chrono::duration<double> time(static_cast<double>(bytes) /
                                           link.upload_bytes_per_second);
  const auto until = link.busy_until =
      std::max(link.busy_until, Clock::now()) + std::chrono::duration_cast<Clock::duration>(time);
  lock.unlock();
  std::this_thread::sleep_until(until);
}

void Relay(Link& link, int client) {
  const int server = socket(AF_INET, SOCK_STREAM, 0);
  const sockaddr_in address = Loopback(link.server_port);
  const int on = 1;
  for (const int end : {client, server}) setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  std::array<int, 2> pipe = {-1, -1};
  if (connect(server, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
      pipe2(pipe.data(), 0) == 0) {
    fcntl(pipe[0], F_SETPIPE_SZ, 1 << 20);
    std::array<pollfd, 2> ends = {{{client, POLLIN}, {server, POLLIN}}};
    // A request starts when the client speaks after the server has.
    for (bool was_answered = true; poll(ends.data(), ends.size(), -1) > 0;) {
      const bool is_upward = ends[1].revents == 0;
      if (char first = 0; is_upward && was_answered && recv(client, &first, 1, MSG_PEEK) == 1 &&
                          write(link.counter, &first, 1) == 1)
        std::this_thread::sleep_for(std::chrono::milliseconds(link.delay_ms));
      was_answered = !is_upward;
      const ssize_t size = is_upward ? Move(client, server, pipe) : Move(server, client, pipe);
      if (size <= 0) break;
      if (is_upward && link.upload_bytes_per_second > 0) Throttle(link, size);
    }
  }
  for (const int descriptor : {client, server, pipe[0], pipe[1]}) close(descriptor);
}

int Main(int argc, char** argv) {
  static Link link;
  std::string counter;
  CLI::App app;
  app.add_option("port", link.port)->required();
  app.add_option("server-port", link.server_port)->required();
  app.add_option("counter", counter)->required();
  app.add_option("--delay-ms", link.delay_ms);
  app.add_option("--upload-bytes-per-second", link.upload_bytes_per_second);
  CLI11_PARSE(app, argc, argv);

  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  link.counter = open(counter.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0666);
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  const sockaddr_in address = Loopback(link.port);
  if (link.counter < 0 ||
      bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener, 1024) != 0)
    throw std::system_error(errno, std::system_category());
  for (int client = 0; (client = accept(listener, nullptr, nullptr)) >= 0;)
    std::thread(Relay, std::ref(link), client).detach();
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return Main(argc, argv);
  } catch (const std::exception& error) {
    std::ignore = std::fputs(error.what(), stderr);
    return 1;
  }
}
