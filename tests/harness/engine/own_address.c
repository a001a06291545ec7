/* Ray finds its node's address by asking for the route to a public address. Preloaded on the test
 * cluster's nodes, this asks for the route to NODE_IP instead, so that nothing is aimed outside. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <stdlib.h>

int connect(int socket, const struct sockaddr *target, socklen_t length) {
  int (*next)(int, const struct sockaddr *, socklen_t) = dlsym(RTLD_NEXT, "connect");
  const struct sockaddr_in *asked = (const struct sockaddr_in *)target;
  if (!target || target->sa_family != AF_INET || asked->sin_addr.s_addr != inet_addr("8.8.8.8"))
    return next(socket, target, length);
  struct sockaddr_in own = *asked;
  own.sin_addr.s_addr = inet_addr(getenv("NODE_IP") ? getenv("NODE_IP") : "127.0.0.1");
  return next(socket, (const struct sockaddr *)&own, length);
}
