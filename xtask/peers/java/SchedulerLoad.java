import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.SequencedSet;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.hadoop.net.NodeBase;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.NodeState;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.event.AsyncDispatcher;
import org.apache.hadoop.yarn.event.Dispatcher;
import org.apache.hadoop.yarn.event.Event;
import org.apache.hadoop.yarn.event.EventHandler;
import org.apache.hadoop.yarn.server.resourcemanager.RMContext;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMAppImpl;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerEventType;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNodeImpl;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.ContainerUpdates;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerUtils;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.AppAddedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.AppAttemptAddedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeAddedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeUpdateSchedulerEvent;
import org.apache.hadoop.yarn.util.resource.DominantResourceCalculator;

/**
 * {@code NODES APPLICATIONS} gives the Capacity Scheduler the load of Howdah's scheduler-load
 * example, on one thread, and prints its allocations a second.
 *
 * <p>The ResourceManager around it is never started, and hears nothing. No token is signed, no
 * preemption policy runs, and a node's heartbeat comes just when it has room.
 */
public final class SchedulerLoad {
  private static final int QUEUES = 10;
  private static final String PREFIX = "yarn.scheduler.capacity.";

  private final SequencedSet<RMContainer> running = new LinkedHashSet<>();
  private final RMContext context;
  private final CapacityScheduler scheduler;
  private long allocations;

  private SchedulerLoad(RMContext context) {
    this.context = context;
    this.scheduler = (CapacityScheduler) context.getScheduler();
  }

  public static void main(String[] args) {
    var manager =
        new ResourceManager() {
          @Override
          protected Dispatcher createDispatcher() {
            return new AsyncDispatcher() {
              @Override
              @SuppressWarnings("rawtypes")
              public EventHandler<Event> getEventHandler() {
                return _ -> {};
              }
            };
          }
        };
    manager.init(configuration());
    var load = new SchedulerLoad(manager.getRMContext());
    var nodes = IntStream.range(0, Integer.parseInt(args[0])).mapToObj(load::addNode).toList();
    IntStream.range(0, Integer.parseInt(args[1])).forEach(load::addApplication);

    long start = System.nanoTime();
    nodes.forEach(load::heartbeat);
    while (load.allocations < 100L * nodes.size()) {
      load.endOldest();
    }
    System.out.println(Math.round(load.allocations * 1e9 / (System.nanoTime() - start)));
    System.exit(0);
  }

  private static YarnConfiguration configuration() {
    var conf = new YarnConfiguration();
    var names = IntStream.range(0, QUEUES).mapToObj(number -> "q" + number).toList();
    conf.set(PREFIX + "root.queues", String.join(",", names));
    for (String name : names) {
      conf.setInt(PREFIX + "root." + name + ".capacity", 100 / QUEUES);
      conf.setInt(PREFIX + "root." + name + ".user-limit-factor", QUEUES);
      conf.set(PREFIX + "root." + name + ".ordering-policy", "fair");
    }
    conf.set(PREFIX + "resource-calculator", DominantResourceCalculator.class.getName());
    conf.setBoolean(PREFIX + "schedule-asynchronously.enable", false);
    conf.setInt(PREFIX + "per-node-heartbeat.maximum-offswitch-assignments", 100);
    conf.setInt(PREFIX + "maximum-applications", 100_000);
    conf.setInt(PREFIX + "maximum-am-resource-percent", 1);
    return conf;
  }

  private NodeId addNode(int number) {
    var id = NodeId.newInstance("host" + number, 8041);
    var place = new NodeBase(id.getHost(), "/rack" + number / 40);
    var size = Resource.newInstance(64 << 10, 16);
    var node =
        new RMNodeImpl(id, context, id.getHost(), id.getPort(), 0, place, size, "") {
          @Override
          public NodeState getState() {
            return NodeState.RUNNING;
          }
        };
    context.getRMNodes().put(id, node);
    scheduler.handle(new NodeAddedSchedulerEvent(node));
    return id;
  }

  private void addApplication(int number) {
    var id = ApplicationId.newInstance(1, number + 1);
    var attempt = ApplicationAttemptId.newInstance(id, 1);
    var priority = Priority.newInstance(0);
    String queue = "q" + number % QUEUES;
    var submission =
        ApplicationSubmissionContext.newInstance(id, "", queue, priority, null, true, true, 1, null);
    var conf = context.getYarnConfiguration();
    var application =
        new RMAppImpl(
            id, context, conf, "", "user", queue, submission, scheduler, null, 0, "", Set.of(), null);
    context.getRMApps().put(id, application);
    scheduler.handle(new AppAddedSchedulerEvent(id, queue, "user"));
    scheduler.handle(new AppAttemptAddedSchedulerEvent(attempt, false));
    var size = Resource.newInstance((1 + number / QUEUES % 4) << 10, 1);
    var asks = new ArrayList<>(List.of(ResourceRequest.newInstance(priority, "*", size, 100_000)));
    scheduler.allocate(attempt, asks, null, List.of(), null, null, new ContainerUpdates());
  }

  private void heartbeat(NodeId id) {
    scheduler.handle(new NodeUpdateSchedulerEvent(context.getRMNodes().get(id)));
    for (RMContainer container : scheduler.getNode(id).getCopiedListOfRunningContainers()) {
      allocations += running.add(container) ? 1 : 0;
    }
  }

  private void endOldest() {
    RMContainer oldest = running.removeFirst();
    var status = SchedulerUtils.createAbnormalContainerStatus(oldest.getContainerId(), "");
    scheduler.completedContainer(oldest, status, RMContainerEventType.KILL);
    heartbeat(oldest.getAllocatedNode());
  }
}
